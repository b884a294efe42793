#include "engine/session/StageInterfaces.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/measures/RealValues.h"

namespace passlens::engine {
namespace {

/// A pass may put a new claim in the place of an old one.
template <class Claim>
std::optional<std::size_t> positionIn(const std::vector<Id<Claim>>& to, const std::vector<Id<Claim>>& from,
                                      std::size_t position) {
  if (position < to.size() && to[position] == from[position]) return position;
  const auto found = std::ranges::find(to, from[position]);
  if (found != to.end()) return found - to.begin();
  return to.size() == from.size() ? std::optional(position) : std::nullopt;
}

bool isStoredOtherwise(const TensorSpec& a, const TensorSpec& b) {
  return isNumeric(a.type) && isNumeric(b.type) &&
         (a.type != b.type || (a.isQuantized() && b.isQuantized() && !sameQuantization(a, b)));
}

}  // namespace

std::vector<Tensor> inputsForStage(const Module& first, const Module& stage, std::span<const Tensor> inputs) {
  if (inputs.size() != first.inputs().size()) return {inputs.begin(), inputs.end()};  // The run will say so.
  std::vector<Tensor> adapted;
  for (const InputId id : stage.inputs()) {
    const std::optional<std::size_t> position = positionIn(first.inputs(), stage.inputs(), adapted.size());
    if (!position) invalid("{} is new, so there is no value for it", describe(stage, id));
    Tensor& value = adapted.emplace_back(inputs[*position]);
    const Input& original = first[first.inputs()[*position]];
    if (!isStoredOtherwise(original, stage[id])) continue;
    value.quantization = original.quantization;
    value = compare::converted(value, stage[id]);
  }
  return adapted;
}

std::optional<std::size_t> outputPosition(const Module& first, const Module& stage, std::size_t position) {
  return positionIn(stage.outputs(), first.outputs(), position);
}

}  // namespace passlens::engine
