#include "app/batch/Inputs.h"

#include "app/batch/Results.h"
#include "app/batch/Stages.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/inputs/InputFolder.h"
#include "engine/sequence/Generator.h"
#include "engine/sequence/SequencePlan.h"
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
  if (given.sequence.carries) engine::startCarriedAtZero(model, options.entry, sources);

  for (engine::InputSource& source : sources) {
    if (!given.mean.empty() || !given.deviation.empty()) {
      source.normalisation = {given.mean.empty() ? std::vector{0.F} : given.mean,
                              given.deviation.empty() ? std::vector{1.F} : given.deviation};
    }
  }
  return sources;
}

StageOptions startingSequence(StageOptions stage, const InputOptions& given, const Model& model) {
  if (given.sequence.prompt.empty()) return stage;
  throwIfErrors(verify(model));
  stage.signature = engine::signatureOf(model, engine::firstEntryOf(model, given.sequence, {}));
  return stage;
}

fs::path takeFolderOfSets(InputOptions& given, const Module& entry) {
  const bool holdsMany = fs::is_directory(given.folder) && !engine::holdsOneSet(given.folder, entry.inputs().size());
  return holdsMany ? std::exchange(given.folder, {}) : std::string();
}

namespace {

void noteRandomInputs(const Module& entry, std::span<const engine::InputSource> sources) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i].isGiven()) notice(describe(entry, entry.inputs()[i]) + " is not given, so it is random");
  }
}

/// `sets` is a folder of many sets of inputs, or empty.
PreparedRun prepareWith(const fs::path& sets, const StageOptions& stage, const InputOptions& given, const Model& model,
                        const ValueCheckOptions& check) {
  const passes::PipelineOptions wanted = pipelineOptionsOf(startingSequence(stage, given, model), model);
  if (wanted.entry.value >= model.modules().size())
    unsupported("the model has no subgraph, so there is nothing to run");
  PreparedRun prepared;
  std::shared_ptr<const passes::SampleInputs> samples;
  try {
    std::vector<engine::InputSource> sources = inputSourcesOf(given, model, wanted);
    if (!sets.empty()) {
      samples = engine::samplesIn(sets, model, wanted.entry, sources);
      sources = engine::sourcesFor(engine::listInputSets(sets, sources.size()).front(), model, wanted.entry, sources);
    }
    if (samples || given.givesAny()) noteRandomInputs(model[wanted.entry], sources);
    prepared.inputs = given.sequence.prompt.empty() ? engine::loadInputs(model, wanted.entry, sources)
                                                    : engine::Generator(model, given.sequence).inputsOf(0);
    if (!samples && given.givesAny()) samples = engine::oneSample(prepared.inputs);
    prepared.scope = engine::scopeFor(wanted.entry, sources);
  } catch (const Error&) {
    throwIfErrors(verify(model));  // A fault of the model is the likelier cause.
    throw;
  }
  prepared.run = {
      .backend = wanted.backend, .entry = wanted.entry, .threads = stage.device.threads, .lowering = wanted.lowering};
  prepared.pipeline = engine::pipelineOptionsFor(prepared.run, prepared.inputs);
  prepared.pipeline.samples = samples;
  prepared.scope.coversEverySignature = stage.signature.empty();
  prepared.scope.stateSteps = check.stateSteps;
  prepared.scope.seed = given.seed;
  prepared.scope.sequence = given.sequence;
  return prepared;
}

}  // namespace

PreparedRun prepareRun(const StageOptions& stage, const InputOptions& given, const Model& model,
                       const ValueCheckOptions& check) {
  return prepareWith({}, stage, given, model, check);
}

PreparedRun prepareSampledRun(const StageOptions& stage, InputOptions given, const Model& model,
                              const ValueCheckOptions& check) {
  const ModuleId entry = pipelineOptionsOf(stage, model).entry;
  const fs::path sets = entry.value < model.modules().size() ? takeFolderOfSets(given, model[entry]) : fs::path();
  return prepareWith(sets, stage, given, model, check);
}

}  // namespace passlens::app
