#include "engine/answers/FinishedRun.h"

#include "core/formats/ModelFile.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/Session.h"
#include "engine/session/StageInterfaces.h"
#include "engine/target/Runner.h"
#include "engine/target/ShippedForm.h"
#include "engine/verdict/Sides.h"
#include "passes/Pass.h"

namespace passlens::engine {
namespace {

void turnToModel(FinishedRun& run, const std::filesystem::path& file) {
  // Overrides name the operators of the first model.
  const RunOptions options{.backend = run.options.backend,
                           .threads = run.options.threads,
                           .lowering = {.device = run.options.lowering.device}};
  const compare::Side other = compare::alignedSide({run.stage, run.options}, {loadModel(file), options});
  throwIfErrors(verify(other.model));
  require(other.entry().inputs().size() == run.sources.size(), "it has {}, and the first model has {}",
          counted(other.entry().inputs().size(), "input"), run.sources.size());
  run.stage = other.model;
  run.options = other.run;
  for (std::size_t i = 0; i < run.sources.size(); ++i) {
    if (other.entry()[other.entry().inputs()[i]].isStatic()) run.sources[i].shape.reset();
  }
  run.inputs = loadInputs(run.stage, run.options.entry, run.sources);
}

OutputValues outputsOnTarget(const FinishedRun& run, const Target& target, const std::stop_token& stop) {
  require(target.computesValues(), "it compiles models, but does not run them");
  const RunnerJob job{shippedForm(run.stage, target, stop), {{run.options.entry, run.inputs}}};
  RunnerReply reply = std::move(askRunner(target, {&job, 1}, stop).replies[0]);
  if (reply.end != RunnerReply::End::Done) unsupported("it does not run the model: {}", reply.failure);
  return std::move(reply.outputs[0]);
}

}  // namespace

FinishedRun runBeside(const FinishedRun& own, const Neighbour& neighbour, const std::stop_token& stop) try {
  FinishedRun run = own;
  run.title = neighbour.title;
  run.options.watch.clear();
  run.options.profile = false;
  if (!run.options.keepState) run.options.repeat = 1;
  if (!neighbour.file.empty()) turnToModel(run, neighbour.file);
  if (neighbour.stage) {
    run.stage = *neighbour.stage;
    require(run.options.entry.value < run.stage.modules().size(), "it lacks the signature that ran");
    run.inputs = inputsForStage(own.stage[own.options.entry], run.stage[run.options.entry], own.inputs);
  }
  if (neighbour.backend) {
    run.stage = passes::withoutLowering(run.stage);
    run.options.backend = *neighbour.backend;
    run.options.lowering = {.device = own.options.lowering.device};
  }
  run.outputs = neighbour.target ? outputsOnTarget(run, *neighbour.target, stop)
                                 : runStage(run.stage, run.inputs, run.options, stop).outputs;
  return run;
} catch (const Cancelled&) {
  throw;
} catch (const Error&) {
  rethrowWithContext(neighbour.title);
}

}  // namespace passlens::engine
