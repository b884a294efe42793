// Seeded random inputs, which are the same on every machine.
#pragma once

#include "core/ir/Model.h"
#include "passes/PipelineOptions.h"

namespace passlens::engine {

/// Which random values. The draws of one seed complement each other: indices go on to rows that they have not had,
/// and flags take their other value.
struct Draw {
  std::uint64_t seed = 0;
  std::uint64_t number = 0;

  /// For runtime::randomTensor(). Inputs of one shape must not be equal.
  std::uint64_t seedFor(std::uint64_t input) const { return (number << 44) + (seed << 20) + input; }
};

/// As runtime::randomTensor(), but integers suit their use: see IntegerUses.h.
Tensor randomInput(const Model& model, ModuleId entry, InputId input, const Shape& shape, Draw draw = {});

/// For all inputs of the entry module, at the shapes that the options give or else at their nominal ones.
std::vector<Tensor> randomInputsFor(const Model& model, const passes::PipelineOptions& options = {}, Draw draw = {});

/// How many draws of an input it takes to visit each row of its table, or to give a lone flag both values.
std::uint64_t drawsToCover(const Model& model, ModuleId entry, InputId input);

}  // namespace passlens::engine
