#include "passes/compare/Outputs.h"

#include <algorithm>

#include "core/diff/InterfaceDiff.h"
#include "core/ir/Naming.h"
#include "core/ir/TensorValues.h"
#include "core/support/Error.h"

namespace passlens::passes::compare {
namespace {

bool sameShape(const View& a, const View& b) { return admits(a, b.nominalShape()) || admits(b, a.nominalShape()); }

bool canStandFor(const View& a, const View& b) {
  return (a.type == b.type || (isNumeric(a.type) && isNumeric(b.type))) &&
         (sameShape(a, b) || elementCount(a.nominalShape()) == elementCount(b.nominalShape()));
}

/// For each claim of `to`, the position of the one in `from` that is paired with it and can take its values.
template <class Claim>
std::vector<std::optional<std::size_t>> matchClaims(const Side& from, const Side& to, Pairing InterfaceMatch::* kind,
                                                    const std::vector<Id<Claim>>& (Module::*listOf)() const) {
  const std::vector<Id<Claim>>& offered = (from.entry().*listOf)();
  const std::vector<Id<Claim>>& wanted = (to.entry().*listOf)();
  const Pairing pairing = matchInterfaces(from.model, from.run.entry, to.model, to.run.entry).*kind;
  std::vector<std::optional<std::size_t>> matches(wanted.size());
  for (const auto& [source, target] : pairing.pairs()) {
    if (canStandFor(from.entry()[offered[source]], to.entry()[wanted[target]])) matches[target] = source;
  }
  return matches;
}

}  // namespace

const Module& Side::entry() const {
  if (run.entry.value >= model.modules().size()) unsupported("the model has no subgraph, so there is nothing to run");
  return model[run.entry];
}

std::vector<std::size_t> matchInputs(const Side& from, const Side& to) {
  const std::vector<InputId>& inputs = to.entry().inputs();
  std::vector<std::size_t> positions;
  for (const std::optional<std::size_t> match : matchClaims(from, to, &InterfaceMatch::inputs, &Module::inputs)) {
    if (const InputId input = inputs[positions.size()]; !match) {
      invalid("the models take different inputs: only one has {}, which is {}", describe(to.entry(), input),
              specText(to.entry()[input]));
    }
    positions.push_back(*match);
  }
  return positions;
}

std::vector<std::optional<std::size_t>> matchOutputs(const Side& from, const Side& to) {
  return matchClaims(from, to, &InterfaceMatch::outputs, &Module::outputs);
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

std::vector<OutputError> outputErrors(const Side& expected, const Side& found, std::span<const Tensor> inputs,
                                      const std::stop_token& stop) {
  const auto outputsOf = [&](const Side& side) {
    RunOptions options = side.run;
    options.skipUnsupported = false;
    return runStage(side.model, inputsFor(side, found, inputs), options, stop).outputs;
  };
  const auto matches = matchOutputs(found, expected);
  const auto wanted = outputsOf(expected);
  const auto got = outputsOf(found);
  std::vector<OutputError> errors(matches.size());
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (!matches[i]) {
      invalid("the models give different outputs: only one has {}, which is {}",
              describe(expected.entry(), expected.entry().outputs()[i]), specText(*wanted[i]));
    }
    errors[i].output = i;
    errors[i].error.add(*wanted[i], *got[*matches[i]]);
  }
  return errors;
}

OutputError worstOutputError(const Side& expected, const Side& found, std::span<const Tensor> inputs,
                             const std::stop_token& stop) {
  const std::vector<OutputError> errors = outputErrors(expected, found, inputs, stop);
  require(!errors.empty(), "the model has no outputs to compare");
  return std::ranges::min(errors, {}, [](const OutputError& each) { return each.error.sqnr(); });
}

}  // namespace passlens::passes::compare
