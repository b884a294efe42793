#include "engine/compare/RunTimeRounding.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"

namespace passlens::engine::compare {
namespace {

bool roundsComputedFloats(const Module& module, const Operation& operation) {
  const auto isComputedFloat = [&](ObjectId id) {
    return id && isFloat(module[id].type) && !isConstant(module, id) && !isInput(module, module[id].bag);
  };
  return std::ranges::any_of(operation.inputs, isComputedFloat) &&
         (operation.kind == OpKind::Quantize || isHybrid(module, operation));
}

}  // namespace

bool isHybrid(const Module& module, const Operation& operation) {
  const auto isIntegerWeight = [&](ObjectId id) {
    return id && module[id].quantization && bitsOf(module[id].type) <= 8;
  };
  const bool givesFloats =
      !operation.outputs.empty() && operation.outputs[0] && isFloat(module[operation.outputs[0]].type);
  return givesFloats && infoOf(operation.kind).costRule && std::ranges::any_of(operation.inputs, isIntegerWeight);
}

bool quantisesAtRunTime(const Model& model) {
  return std::ranges::any_of(model.modules(), [](const Module& module) {
    return std::ranges::any_of(module.program(), [&](InstrId instr) {
      const std::optional<Operation> operation = matchOperation(module, instr);
      return operation && roundsComputedFloats(module, *operation);
    });
  });
}

}  // namespace passlens::engine::compare
