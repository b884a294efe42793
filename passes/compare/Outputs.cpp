#include "passes/compare/Outputs.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/TensorValues.h"
#include "core/support/Error.h"

namespace passlens::passes::compare {
namespace {

/// An input or an output.
struct Port {
  const View* view;
  std::string_view signatureName;
};

template <class Claim>
std::vector<Port> portsOf(const Side& side, const std::vector<Id<Claim>>& claims,
                          std::vector<Signature::Entry<Claim>> Signature::* entries) {
  std::map<Id<Claim>, std::string_view> names;
  for (const Signature& signature : side.model.info().signatures) {
    if (signature.module != side.run.entry) continue;
    for (const auto& [name, claim] : signature.*entries) names.emplace(claim, name);
  }
  std::vector<Port> ports;
  ports.reserve(claims.size());
  for (const Id<Claim> claim : claims) ports.push_back({&side.entry()[claim], names[claim]});
  return ports;
}

bool holdsReals(const TensorSpec& spec) { return isFloat(spec.type) || spec.isQuantized(); }

bool sameShape(const View& a, const View& b) { return admits(a, b.nominalShape()) || admits(b, a.nominalShape()); }

bool canStandFor(const View& a, const View& b) {
  return (a.type == b.type || (isNumeric(a.type) && isNumeric(b.type))) &&
         (sameShape(a, b) || elementCount(a.nominalShape()) == elementCount(b.nominalShape()));
}

std::vector<std::optional<std::size_t>> matchPorts(const std::vector<Port>& from, const std::vector<Port>& to) {
  using Rule = bool (*)(const Port&, const Port&);
  constexpr auto kRules = std::to_array<Rule>({
      [](const Port& a, const Port& b) { return !a.signatureName.empty() && a.signatureName == b.signatureName; },
      [](const Port& a, const Port& b) { return !a.view->name.empty() && a.view->name == b.view->name; },
      [](const Port& a, const Port& b) {
        return sameShape(*a.view, *b.view) && holdsReals(*a.view) == holdsReals(*b.view);
      },
      [](const Port&, const Port&) { return true; },
  });
  std::vector<std::optional<std::size_t>> matches(to.size());
  std::vector<bool> taken(from.size());
  for (const Rule rule : kRules) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      for (std::size_t j = 0; j < from.size() && !matches[i]; ++j) {
        if (taken[j] || !rule(from[j], to[i]) || !canStandFor(*from[j].view, *to[i].view)) continue;
        matches[i] = j;
        taken[j] = true;
      }
    }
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
  for (const std::optional<std::size_t> match :
       matchPorts(portsOf(from, from.entry().inputs(), &Signature::inputs), portsOf(to, inputs, &Signature::inputs))) {
    if (const InputId input = inputs[positions.size()]; !match) {
      invalid("the models take different inputs: only one has {}, which is {}", describe(to.entry(), input),
              specText(to.entry()[input]));
    }
    positions.push_back(*match);
  }
  return positions;
}

std::vector<std::optional<std::size_t>> matchOutputs(const Side& from, const Side& to) {
  return matchPorts(portsOf(from, from.entry().outputs(), &Signature::outputs),
                    portsOf(to, to.entry().outputs(), &Signature::outputs));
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
