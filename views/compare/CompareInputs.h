// The inputs of a comparison, from files. Both sides must see the same real values, whatever their types.
#pragma once

#include "engine/compare/Comparison.h"
#include "views/inputs/InputSource.h"

namespace passlens::views {

namespace compare = engine::compare;

struct InputChoice {
  std::vector<InputSource> sources;  ///< One for each input of A.
  /// Each picture, .npy, .npz, .bin or .raw file below it is an input set, as is each folder that holds input_0.npy,
  /// input_1.npy, ... A file goes to the inputs that it names, or else to the first that has no source of its own.
  std::filesystem::path folder;
  bool coversEverySignature = true;
  std::size_t stateSteps = engine::kUsualStateSteps;
};

/// Whether the folder holds just one set, for a model with so many inputs, as input_0.npy, input_1.npy, ...
bool holdsOneSet(const std::filesystem::path& folder, std::size_t inputCount);

/// Random values and pictures span the range that a quantised side can take in, unless the choice or the metadata
/// says how to normalise. Throws InvalidInput for a folder without inputs.
engine::CallPlan planOf(const compare::Side& a, const compare::Side& b, const InputChoice& choice);

/// Inputs that the choice leaves open come from the dump, if it has them.
engine::CallPlan planOf(const compare::Side& a, const std::filesystem::path& dump, const InputChoice& choice);

}  // namespace passlens::views
