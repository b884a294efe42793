#include "app/commands/Inputs.h"

#include "app/commands/Results.h"
#include "app/commands/Stages.h"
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
  sources = engine::sourcesFor({"", given.named}, model, options.entry, std::move(sources));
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

engine::InputSets takeInputSets(InputOptions& given, const Module& entry) {
  const bool holdsMany = fs::is_directory(given.folder) && !engine::holdsOneSet(given.folder, entry.inputs().size());
  return {holdsMany ? std::exchange(given.folder, {}) : std::string(), std::exchange(given.heldSets, {})};
}

namespace {

void noteRandomInputs(const Module& entry, std::span<const engine::InputSource> sources) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i].isGiven()) notice(describe(entry, entry.inputs()[i]) + " is not given, so it is random");
  }
}

PreparedRun prepareWith(const engine::InputSets& sets, const StageOptions& stage, const InputOptions& given,
                        const Model& model, const ValueCheckOptions& check) {
  const passes::PipelineOptions wanted = pipelineOptionsOf(startingSequence(stage, given, model), model);
  if (wanted.entry.value >= model.modules().size())
    unsupported("the model has no subgraph, so there is nothing to run");
  PreparedRun prepared;
  std::shared_ptr<const passes::SampleInputs> samples;
  try {
    std::vector<engine::InputSource> sources = inputSourcesOf(given, model, wanted);
    const std::vector<engine::ListedSet> listed = engine::listInputSets(sets, sources.size());
    if (!listed.empty()) {
      samples = engine::samplesIn(sets, model, wanted.entry, sources);
      sources = engine::sourcesFor(listed.front(), model, wanted.entry, sources);
    }
    if (samples || given.givesAny()) noteRandomInputs(model[wanted.entry], sources);
    prepared.inputs = given.sequence.prompt.empty() ? engine::loadInputs(model, wanted.entry, sources)
                                                    : engine::Generator(model, given.sequence).inputsOf(0);
    if (!samples && given.givesAny()) samples = engine::oneSample(prepared.inputs);
    prepared.scope = engine::scopeFor(wanted.entry, sources);
    if (listed.size() > 1 && !given.sequence) {
      prepared.scope.inputSets = listed.size();
      prepared.scope.loadSet = [=](std::size_t set) { return engine::InputSet{listed[set].name, samples->load(set)}; };
    }
  } catch (const Error&) {
    throwIfErrors(verify(model));  // A fault of the model is the likelier cause.
    throw;
  }
  prepared.run = runOptionsOf(wanted);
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
  require(given.heldSets.empty(), "this takes one set of inputs, not a list of them");
  return prepareWith({}, stage, given, model, check);
}

PreparedRun prepareSampledRun(const StageOptions& stage, InputOptions given, const Model& model,
                              const ValueCheckOptions& check) {
  const ModuleId entry = pipelineOptionsOf(stage, model).entry;
  const engine::InputSets sets =
      entry.value < model.modules().size() ? takeInputSets(given, model[entry]) : engine::InputSets();
  return prepareWith(sets, stage, given, model, check);
}

}  // namespace passlens::app
