#include "passes/quantize/Precision.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::passes::quantize {
namespace {

constexpr std::string_view kPrecisionAttribute = "precision";
constexpr std::string_view kOneScaleAttribute = "one_scale";

constexpr auto kPrecisionNames =
    std::to_array<std::string_view>({"float32", "float16", "int8-weights", "int8-dynamic", "int4", "int16", "int8"});

/// What an operand says of a float operator, if it is a constant that is stored in fewer bits.
std::optional<Precision> precisionOfWeights(const Module& module, const Operation& reader, ObjectId operand) {
  const std::optional<Operation> source = matchOperation(module, producer(module, operand));
  const bool isExpanded = source && source->kind == OpKind::Dequantize;
  const ObjectId stored = isExpanded ? source->input(0) : operand;
  if (!module.find(stored) || !isConstant(module, stored)) return std::nullopt;
  const Object& weights = module[stored];
  if (weights.type == ElementType::Float16) return Precision::Float16;
  if (weights.type == ElementType::Int4) return Precision::Int4;
  if (!weights.isQuantized() || bitsOf(weights.type) != 8) return std::nullopt;
  return isExpanded || reader.kind == OpKind::EmbeddingLookup ? Precision::Int8Weights : Precision::Int8Dynamic;
}

}  // namespace

std::string_view nameOf(Precision precision) { return kPrecisionNames[static_cast<std::size_t>(precision)]; }

Precision precisionNamed(std::string_view name) {
  const auto* found = std::ranges::find(kPrecisionNames, name);
  if (found == kPrecisionNames.end()) {
    invalid("there is no precision {}; the choices are {}", quote(name),
            join(kPrecisionNames, ", ", [](std::string_view each) { return each; }));
  }
  return kPrecisions[found - kPrecisionNames.begin()];
}

ElementType activationType(Precision precision) {
  if (precision == Precision::Int16) return ElementType::Int16;
  return precision == Precision::Int8 ? ElementType::Int8 : ElementType::Float32;
}

ElementType weightType(Precision precision) {
  if (precision == Precision::Float32) return ElementType::Float32;
  if (precision == Precision::Float16) return ElementType::Float16;
  return precision == Precision::Int4 ? ElementType::Int4 : ElementType::Int8;
}

Precision assignedPrecision(const Operation& operation) {
  const std::string_view name = operation.attributes.text(kPrecisionAttribute);
  return name.empty() ? Precision::Float32 : precisionNamed(name);
}

bool hasOneScale(const Operation& operation) { return operation.attributes.flag(kOneScaleAttribute); }

Operation withPrecision(Operation operation, Precision precision, bool oneScale) {
  std::vector<Attribute> list(operation.attributes.all().begin(), operation.attributes.all().end());
  std::erase_if(
      list, [](const Attribute& each) { return each.name == kPrecisionAttribute || each.name == kOneScaleAttribute; });
  operation.attributes = Attributes(std::move(list));
  if (precision == Precision::Float32) return operation;
  operation.attributes = operation.attributes.with(kPrecisionAttribute, std::string(nameOf(precision)));
  if (oneScale) operation.attributes = operation.attributes.with(kOneScaleAttribute, true);
  return operation;
}

std::optional<Precision> precisionOf(const Module& module, const Operation& operation) {
  const auto* assigned = std::ranges::find(kPrecisionNames, operation.attributes.text(kPrecisionAttribute));
  if (assigned != kPrecisionNames.end()) return kPrecisions[assigned - kPrecisionNames.begin()];
  if (operation.kind == OpKind::Quantize || operation.kind == OpKind::Dequantize) return std::nullopt;
  for (const std::vector<ObjectId>* objects : {&operation.outputs, &operation.inputs}) {
    for (const ObjectId id : *objects) {
      if (!module.find(id)) continue;
      if (module[id].isQuantized()) return bitsOf(module[id].type) > 8 ? Precision::Int16 : Precision::Int8;
      if (!isFloat(module[id].type)) continue;
      for (const ObjectId operand : operation.inputs) {
        if (const auto narrow = module.find(operand) ? precisionOfWeights(module, operation, operand) : std::nullopt)
          return narrow;
      }
      return module[id].type == ElementType::Float16 ? Precision::Float16 : Precision::Float32;
    }
  }
  return std::nullopt;
}

}  // namespace passlens::passes::quantize
