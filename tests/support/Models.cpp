#include "tests/support/Models.h"

#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Verifier.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "engine/timeline/Timeline.h"
#include "runtime/agreement/Tolerance.h"
#include "tests/support/Backends.h"

namespace passlens::test {

Model parse(std::string_view text) {
  return parseModel(text.find("module") == std::string_view::npos ? fmt::format("module {{{}\n}}", text)
                                                                  : std::string(text));
}

Model parseSound(std::string_view text) {
  Model model = parse(text);
  throwIfErrors(verify(model));
  return model;
}

std::string faultsOf(const Model& model) {
  return join(verify(model), "\n", [](const Diagnostic& diagnostic) { return diagnostic.message; });
}

std::string operatorsOf(const Model& model) {
  const Module& module = model[{0}];
  return join(module.program(), " ", [&](InstrId instr) {
    const Activation activation = matchOperation(module, instr).value_or(Operation{}).activation;
    return instrName(module, instr) +
           (activation == Activation::None ? "" : fmt::format("+{}", nameOf(opKindOf(activation))));
  });
}

ObjectId objectNamed(const Module& module, std::string_view name) {
  for (const ObjectId id : module.all<Object>()) {
    if (module[id].name == name) return id;
  }
  return {};
}

std::string outputDifference(const Model& before, const Model& after, double tolerance,
                             const engine::RunOptions& afterOptions) {
  const std::vector<Tensor> inputs = engine::randomInputsFor(after);
  const auto expected = engine::runStage(before, inputs, {.backend = test::kReference}).outputs;
  const auto found = engine::runStage(after, inputs, afterOptions).outputs;
  if (found.size() != expected.size()) return "the number of outputs changed";
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (const auto mismatch = runtime::findMismatch(*found[i], *expected[i], {tolerance}))
      return fmt::format("output {}: {}", i, *mismatch);
  }
  return {};
}

Model parsePhased(std::string_view text) {
  return engine::runPipeline(parseSound(text), "phase-construction").result();
}

}  // namespace passlens::test
