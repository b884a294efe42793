#include "app/batch/Inputs.h"

#include "app/batch/Results.h"
#include "app/batch/Stages.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/session/SampleSessions.h"

namespace passlens::app {

namespace fs = std::filesystem;

std::vector<engine::InputSource> inputSourcesOf(const InputOptions& given, const Model& model,
                                                const passes::PipelineOptions& options) {
  const Module& entry = model[options.entry];
  std::vector<engine::InputSource> sources(entry.inputs().size(), {.resizing = given.resizing, .seed = given.seed});
  require(given.folder.empty() || fs::is_directory(given.folder), "there is no folder {}", printable(given.folder));
  for (std::size_t i = 0; !given.folder.empty() && i < sources.size(); ++i) {
    if (const fs::path file = fs::path(given.folder) / fmt::format("input_{}.npy", i); exists(file))
      sources[i].file = file;
  }
  for (const std::string& assignment : given.files) {
    const std::set<std::size_t> filled = engine::inputsFilledBy(model, options.entry, assignment);
    for (const std::size_t position : filled) sources[position].file = assignment;
    if (!filled.empty()) continue;
    const auto [position, file] = resolveInput(model, options.entry, assignment);
    require(!file.empty(), "{} names no file", quote(assignment));
    sources[position].file = file;
  }
  for (const std::string& assignment : given.fills) {
    const auto [position, number] = resolveInput(model, options.entry, assignment);
    sources[position].fill = wholeNumber<double>(number);
    require(sources[position].fill.has_value(), "--fill takes a number, which {} is not", quote(number));
  }
  for (const auto& [position, shape] : options.inputShapes) sources[position].shape = shape;

  for (engine::InputSource& source : sources) {
    if (!given.mean.empty() || !given.deviation.empty()) {
      source.normalisation = {given.mean.empty() ? std::vector{0.F} : given.mean,
                              given.deviation.empty() ? std::vector{1.F} : given.deviation};
    }
  }
  return sources;
}

namespace {

std::vector<Tensor> loadInputs(const InputOptions& given, const Model& model, const Module& entry,
                               std::span<const engine::InputSource> sources) {
  std::vector<Tensor> inputs;
  for (const engine::InputSource& source : sources) {
    if (!source.isGiven() && given.givesAny())
      notice(describe(entry, entry.inputs()[inputs.size()]) + " is not given, so it is random");
    inputs.push_back(engine::loadInput(model, entry.id(), inputs.size(), source));
  }
  return inputs;
}

}  // namespace

PreparedRun prepareRun(const StageOptions& stage, const InputOptions& given, const Model& model,
                       const ValueCheckOptions& check) {
  const passes::PipelineOptions wanted = pipelineOptionsOf(stage, model);
  if (wanted.entry.value >= model.modules().size())
    unsupported("the model has no subgraph, so there is nothing to run");
  PreparedRun prepared;
  try {
    const std::vector<engine::InputSource> sources = inputSourcesOf(given, model, wanted);
    prepared.inputs = loadInputs(given, model, model[wanted.entry], sources);
    prepared.scope = engine::scopeFor(wanted.entry, sources);
  } catch (const Error&) {
    throwIfErrors(verify(model));  // A fault of the model is the likelier cause.
    throw;
  }
  prepared.run = {
      .backend = wanted.backend, .entry = wanted.entry, .threads = stage.device.threads, .lowering = wanted.lowering};
  prepared.pipeline = engine::pipelineOptionsFor(prepared.run, prepared.inputs);
  if (given.givesAny()) prepared.pipeline.samples = engine::oneSample(prepared.inputs);
  prepared.scope.coversEverySignature = stage.signature.empty();
  prepared.scope.stateSteps = check.stateSteps;
  prepared.scope.seed = given.seed;
  return prepared;
}

}  // namespace passlens::app
