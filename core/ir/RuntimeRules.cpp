#include "core/ir/RuntimeRules.h"

#include "core/ir/verifier/Checks.h"
#include "core/ir/verifier/rules/OperatorCheck.h"

namespace passlens {
namespace verifier {
namespace {

std::string_view prefixOf(Consequence consequence) {
  switch (consequence) {
    case Consequence::Refused:
      return "LiteRT refuses it";
    case Consequence::RefusedByDelegate:
      return "LiteRT's default delegate, XNNPACK, refuses it";
    case Consequence::Wrong:
      return "LiteRT computes it wrongly";
    case Consequence::OffSpecification:
      return "it breaks LiteRT's quantisation specification";
  }
  return {};
}

/// What LiteRT demands of every tensor as it reads the file.
void checkTensor(OperatorCheck& check, Port port) {
  if (!port || !port->isQuantized()) return;
  const Quantization& quantization = *port->quantization;
  if (quantization.axis < 0 || (port->rank() > 0 && quantization.axis >= port->rank())) {
    check.broken(Consequence::Refused, "the quantized_dimension of {} must be below its rank, {}, but is {}",
                 check.nameOf(port), port->rank(), quantization.axis);
  } else if (quantization.zeroPoints.size() != quantization.scales.size() && quantization.zeroPoints.size() != 1) {
    check.broken(Consequence::Refused, "{} must have a zero point for each of its {} scales, but has {}",
                 check.nameOf(port), quantization.scales.size(), quantization.zeroPoints.size());
  }
}

/// The bounds of a fused activation, as stored values, must fit 32 bits.
void checkClamp(OperatorCheck& check) {
  const Activation activation = check.operation().activation;
  const double bound = activation == Activation::ReLU6 ? 6 : activation == Activation::ReLUN1To1 ? 1 : 0;
  const Port output = check.output();
  if (!output || !isNarrow(output->type) || !(output.scale() > 0) || bound / output.scale() <= INT32_MAX) return;
  check.broken(Consequence::Refused, "the bound of its activation, {}, overflows 32 bits at its output's scale, {:g}",
               bound, output.scale());
}

std::vector<BrokenRule> brokenRules(const Module& module, const Operation& operation) {
  OperatorCheck check(module, operation);
  // An operator that takes any number of inputs or outputs may have none.
  if (check.input(0) && check.output()) {
    checkWeightless(check);
    checkProduct(check);
    checkClamp(check);
  }
  for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) checkTensor(check, check.input(slot));
  for (std::size_t slot = 0; slot < operation.outputs.size(); ++slot) checkTensor(check, check.output(slot));
  return check.found();
}

template <class Report>
void forEachBrokenRule(const Model& model, const Module& module, Report report) {
  // The runtimes for .circle have other rules.
  if (model.info().format == FileFormat::Circle) return;
  for (const InstrId instr : module.program()) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    if (!operation) continue;
    for (const auto& [consequence, text] : brokenRules(module, *operation))
      report(instr, consequence, fmt::format("{}: {}", prefixOf(consequence), text));
  }
}

std::vector<Diagnostic> errorsWith(const Model& model, bool (*isWanted)(Consequence)) {
  std::vector<Diagnostic> list;
  for (const Module& module : model.modules()) {
    Faults faults(module, list);
    forEachBrokenRule(model, module, [&](InstrId instr, Consequence consequence, std::string_view text) {
      if (isWanted(consequence)) faults.add(Severity::Error, instr, text);
    });
  }
  return list;
}

}  // namespace

void checkRuntimeRules(const Model& model, const Module& module, Faults& faults) {
  forEachBrokenRule(model, module, [&](InstrId instr, Consequence, std::string_view text) {
    faults.add(Severity::Warning, instr, text);
  });
}

}  // namespace verifier

std::vector<Diagnostic> loadRefusals(const Model& model) { return verifier::errorsWith(model, verifier::isRefusal); }

std::vector<Diagnostic> wrongComputations(const Model& model) {
  return verifier::errorsWith(model, [](verifier::Consequence each) { return each == verifier::Consequence::Wrong; });
}

}  // namespace passlens
