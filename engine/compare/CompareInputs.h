// The inputs of a comparison, from files. Both sides must see the same real values, whatever their types.
#pragma once

#include "engine/compare/Comparison.h"
#include "engine/inputs/InputFolder.h"

namespace passlens::engine::compare {

struct InputChoice {
  std::vector<InputSource> sources;  ///< One for each input of A.
  InputSets sets;                    ///< If there are many.
  bool coversEverySignature = true;
  std::size_t stateSteps = kUsualStateSteps;
  Sequence sequence;
};

/// Random values and pictures span the range that a quantised side can take in, unless the choice or the metadata
/// says how to normalise. Throws InvalidInput for a folder without inputs.
CallPlan planOf(const Side& a, const Side& b, const InputChoice& choice);

/// Inputs that the choice leaves open come from the dump, if it has them.
CallPlan planOf(const Side& a, const std::filesystem::path& dump, const InputChoice& choice);

}  // namespace passlens::engine::compare
