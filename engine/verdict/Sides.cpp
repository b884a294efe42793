#include "engine/verdict/Sides.h"

#include <algorithm>

#include "core/diff/InterfaceDiff.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/measures/RealValues.h"

namespace passlens::engine::compare {
namespace {

bool sameShape(const View& a, const View& b) { return admits(a, b.nominalShape()) || admits(b, a.nominalShape()); }

bool canStandFor(const View& a, const View& b) {
  return (a.type == b.type || (isNumeric(a.type) && isNumeric(b.type))) &&
         (sameShape(a, b) || elementCount(a.nominalShape()) == elementCount(b.nominalShape()));
}

}  // namespace

const Module& Side::entry() const {
  if (run.entry.value >= model.modules().size()) unsupported("the model has no subgraph, so there is nothing to run");
  return model[run.entry];
}

Side alignedSide(const Side& side, Side other) {
  const int match = matchEntries(side.model, other.model).after(side.run.entry.value);
  if (match != Correspondence::kNone) other.run.entry = {static_cast<std::uint32_t>(match)};
  return other;
}

std::optional<std::array<Side, 2>> sidesAt(const Side& first, const Side& second, ModuleId entry) {
  std::array sides{first, second};
  if (entry == first.run.entry) return sides;
  if (matchEntries(first.model, second.model).after(entry.value) == Correspondence::kNone) return std::nullopt;
  sides[0].run.entry = entry;
  sides[1] = alignedSide(sides[0], second);
  return sides;
}

std::vector<std::size_t> matchInputs(const Side& from, const Side& to) {
  const Correspondence pairing = matchInterfaces(from.model, from.run.entry, to.model, to.run.entry).inputs;
  std::vector<std::size_t> positions;
  for (const InputId input : to.entry().inputs()) {
    const int match = pairing.before(positions.size());
    if (match == Correspondence::kNone || !canStandFor(from.entry()[from.entry().inputs()[match]], to.entry()[input])) {
      invalid("the models take different inputs: only one has {}, which is {}", describe(to.entry(), input),
              specText(to.entry()[input]));
    }
    positions.push_back(match);
  }
  return positions;
}

std::vector<std::optional<std::size_t>> matchOutputs(const Side& from, const Side& to) {
  // The shapes that a file gives its outputs may be mere hints, so only their values can tell that two do not fit.
  const Correspondence pairing = matchInterfaces(from.model, from.run.entry, to.model, to.run.entry).outputs;
  std::vector<std::optional<std::size_t>> matches(to.entry().outputs().size());
  for (const auto& [source, target] : pairing.pairs()) matches[target] = source;
  return matches;
}

std::vector<Tensor> inputsFor(const Side& to, const Side& from, std::span<const Tensor> inputs) {
  require(inputs.size() == from.entry().inputs().size(), "the model has {} inputs, but is given {}",
          from.entry().inputs().size(), inputs.size());
  std::vector<Tensor> fitted;
  for (const std::size_t position : matchInputs(from, to)) {
    const Input& input = to.entry()[to.entry().inputs()[fitted.size()]];
    Tensor& value = fitted.emplace_back(converted(inputs[position], input));
    if (!admits(input, value.shape) && elementCount(input.nominalShape()) == value.count())
      value.shape = input.nominalShape();
  }
  return fitted;
}

std::vector<std::optional<Tensor>> inOrderOf(const Side& to, const Side& from,
                                             std::span<const std::optional<Tensor>> outputs) {
  std::vector<std::optional<Tensor>> ordered;
  for (const std::optional<std::size_t> match : matchOutputs(from, to))
    ordered.push_back(match ? outputs[*match] : std::nullopt);
  return ordered;
}

}  // namespace passlens::engine::compare
