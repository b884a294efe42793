// Operators that make a tensor from shapes and single values.
#include "core/ops/shapes/Axes.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/structural/Cells.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

void storeIntegers(const TensorRef& output, const std::vector<std::int64_t>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) storeInteger(output.type, output.bytes.data(), i, values[i]);
}

bool givesIntegers(const OpCall& call) { return isInteger(call.output().type); }

void shapeOf(const OpCall& call, RunContext& /*context*/) { storeIntegers(call.output(), call.input(0).shape); }

void rankOf(const OpCall& call, RunContext& /*context*/) { storeIntegers(call.output(), {call.input(0).rank()}); }

void broadcastArgs(const OpCall& call, RunContext& /*context*/) {
  storeIntegers(call.output(), shapes::broadcastShape(call.input(0).integers(), call.input(1).integers()));
}

void fill(const OpCall& call, CellAccess& cells) { cells.output().fill(cells.input(1), call.output().count()); }

void zeros(const OpCall& call, CellAccess& cells) {
  cells.output().fill(cells.temporary(call.output().type, 1), call.output().count());
}

void floatRange(const OpCall& call, RunContext& /*context*/) {
  // Adding up the steps rounds as LiteRT does.
  float value = *call.input(0).data<float>();
  for (float& element : std::span(call.output().data<float>(), call.output().count())) {
    element = value;
    value += *call.input(2).data<float>();
  }
}

void integerRange(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& output = call.output();
  const std::uint64_t start = call.input(0).integers()[0];
  const std::uint64_t delta = call.input(2).integers()[0];
  for (std::int64_t i = 0, count = output.count(); i < count; ++i) {
    storeInteger(output.type, output.bytes.data(), i, start + i * delta);
  }
}

}  // namespace

void addGenerators(KernelTable& table) {
  table.add(OpKind::Shape, givesIntegers, shapeOf);
  table.add(OpKind::Rank, givesIntegers, rankOf);
  table.add(OpKind::BroadcastArgs, takes<"i", "i">, broadcastArgs);
  table.add(OpKind::Fill, takes<"iv", "v">, onCells<fill>);
  table.add(OpKind::ZerosLike, takes<"v", "v">, onCells<zeros>);
  table.add(OpKind::Range, takes<"f", "f">, floatRange);
  table.add(OpKind::Range, takes<"i", "i">, integerRange);
}

}  // namespace passlens::runtime::reference::structural
