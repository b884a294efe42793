// The ways of saying which operators to take out of a model.
#pragma once

#include "core/ir/Model.h"

namespace passlens::engine {

struct Selection {
  ModuleId module{0};
  std::vector<InstrId> instrs;
  std::vector<BagId> inputs;   ///< The first inputs, even if they are constant. Others are added as they are needed.
  std::vector<BagId> outputs;  ///< If empty: whatever the rest of the model takes from the instructions.
};

/// From the file's indices, ranges of them and labels, joined by commas: "3-9,12,I40", or "20-" for all from 20 on.
/// An instruction that stands for several operators is taken if any of them is named. Throws InvalidInput.
Selection selectOperators(const Model& model, ModuleId module, std::string_view list);

/// All that lies on a path from one of `from` to one of `to`, which name tensors as findEntity() reads them.
/// Without `from` the paths start anywhere, and without `to` they end anywhere. Throws InvalidInput.
Selection selectBetween(const Model& model, std::span<const std::string> from, std::span<const std::string> to);

/// A list that selectOperators() reads as these instructions: indices where they tell them apart, or else labels.
std::string operatorList(const Module& module, std::span<const InstrId> instrs);

}  // namespace passlens::engine
