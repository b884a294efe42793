// Resource variables and hash tables. They live in the run's state, and a resource tensor holds the number of one.
#include <map>
#include <unordered_map>

#include "core/ops/shapes/OperandChecks.h"
#include "runtime/backends/reference/structural/Cells.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

std::any& resourceOf(const OpCall& call, RunContext& context, std::string_view kind) {
  shapes::requireCount(call.input(0), 1, "the handle");
  return context.state(fmt::format("{} {}", kind, *call.input(0).data<std::int32_t>()));
}

void variableHandle(const OpCall& call, RunContext& context) {
  using Handles = std::map<std::pair<std::string, std::string>, std::int32_t>;
  std::any& state = context.state("variable names");
  Handles& handles = state.has_value() ? std::any_cast<Handles&>(state) : state.emplace<Handles>();
  const Handles::key_type name(call.attributes.text("container"), call.attributes.text("shared_name"));
  *call.output().data<std::int32_t>() = handles.try_emplace(name, handles.size()).first->second;
}

void assignVariable(const OpCall& call, RunContext& context) {
  resourceOf(call, context, "variable") = call.input(1).toTensor();
}

void readVariable(const OpCall& call, RunContext& context) {
  const auto* value = std::any_cast<Tensor>(&resourceOf(call, context, "variable"));
  require(value != nullptr, "the variable is read before it is assigned");
  const TensorRef& output = call.output();
  require(value->type == output.type, "the variable holds {}, not {}", nameOf(value->type), nameOf(output.type));
  context.setOutput(0, {{output.type, value->shape, output.quantization}, value->data});
}

/// Keys and values are the bytes of an element, or the text of a string.
struct Table {
  ElementType keyType;
  ElementType valueType;
  std::unordered_map<std::string, std::string> entries;
};

std::string contentOf(ElementType type, Cells cell) {
  if (type == ElementType::String) return std::string(*reinterpret_cast<const std::string_view*>(cell.first));
  return {reinterpret_cast<const char*>(cell.first), static_cast<std::size_t>(cell.width)};
}

void tableHandle(const OpCall& call, RunContext& /*context*/) {
  *call.output().data<std::int32_t>() = call.attributes.integer("table_id");
}

/// Only the first import counts, and the first value of a repeated key.
void importTable(const OpCall& call, RunContext& context) {
  std::any& state = resourceOf(call, context, "table");
  if (state.has_value()) return;
  CellAccess cells(call);
  const Cells keys = cells.input(1);
  const Cells values = cells.input(2);
  Table table{call.input(1).type, call.input(2).type};
  for (std::int64_t i = 0, count = call.input(1).count(); i < count; ++i) {
    table.entries.try_emplace(contentOf(table.keyType, keys + i), contentOf(table.valueType, values + i));
  }
  state = std::move(table);
}

void findInTable(const OpCall& call, RunContext& context) {
  const auto* table = std::any_cast<Table>(&resourceOf(call, context, "table"));
  require(table != nullptr, "the table is searched before anything is imported into it");
  require(table->keyType == call.input(1).type && table->valueType == call.output().type, "the table maps {} to {}",
          nameOf(table->keyType), nameOf(table->valueType));
  CellAccess cells(call);
  const Cells keys = cells.input(1);
  const Cells output = cells.output();
  output.fill(cells.input(2), call.output().count());
  for (std::int64_t i = 0, count = call.output().count(); i < count; ++i) {
    const auto found = table->entries.find(contentOf(table->keyType, keys + i));
    if (found == table->entries.end()) continue;
    const std::string_view value = found->second;
    const void* cell = table->valueType == ElementType::String ? static_cast<const void*>(&value) : value.data();
    std::memcpy((output + i).first, cell, output.width);
  }
  cells.deliver(context);
}

bool countsInInt64(const OpCall& call) { return hasTypes(call, "r", "i") && call.output().type == ElementType::Int64; }

void tableSize(const OpCall& call, RunContext& context) {
  const auto* table = std::any_cast<Table>(&resourceOf(call, context, "table"));
  *call.output().data<std::int64_t>() = table ? std::ssize(table->entries) : 0;
}

}  // namespace

void addResources(KernelTable& table) {
  table.add(OpKind::VarHandle, takes<"", "r">, variableHandle);
  table.add(OpKind::AssignVariable, takes<"ra", "">, assignVariable);
  table.add(OpKind::ReadVariable, takes<"r", "a">, readVariable);
  table.add(OpKind::Hashtable, takes<"", "r">, tableHandle);
  table.add(OpKind::HashtableImport, takes<"ra", "">, importTable);
  table.add(OpKind::HashtableFind, takes<"rav", "v">, findInTable);
  table.add(OpKind::HashtableSize, countsInInt64, tableSize);
}

}  // namespace passlens::runtime::reference::structural
