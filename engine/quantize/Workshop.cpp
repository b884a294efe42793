#include "engine/quantize/Workshop.h"

#include "core/formats/Exporter.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/SampleSessions.h"
#include "engine/session/StageInterfaces.h"
#include "engine/timeline/Timeline.h"
#include "passes/quantize/Memo.h"
#include "passes/saving/SaveStage.h"

namespace passlens::engine::quantize {
namespace {

std::uint64_t fileBytesOf(const Model& model, FileFormat format, const std::stop_token& stop) {
  std::uint64_t bytes = 0;
  for (const Bytes& part : exportModel(passes::preparedForSaving(model, format, stop).model, format).parts)
    bytes += part.size();
  return bytes;
}

std::vector<Tensor> loadExample(const Example& example) try { return example.load(); } catch (const InvalidInput&) {
  rethrowWithContext(printable(example.name));
}

std::shared_ptr<passes::SampleInputs> samplesOf(const Dataset& dataset) {
  auto samples = std::make_shared<passes::SampleInputs>(
      dataset.calibration.size(),
      [examples = dataset.calibration](std::size_t index) { return loadExample(examples[index]); });
  for (const Example& example : dataset.calibration) samples->entries.push_back(example.entry);
  samples->carryState = dataset.carriesState;
  samples->memo = std::make_shared<passes::SampleMemo>();
  return samples;
}

/// The same samples, which tell when they are loaded.
passes::PipelineOptions withProgress(passes::PipelineOptions options, const Progress& progress, const char* activity) {
  auto samples = std::make_shared<passes::SampleInputs>(*options.samples);
  samples->load = [load = samples->load, count = samples->count, &progress, activity](std::size_t index) {
    if (progress) progress(fmt::format("{}: input {} of {}", activity, index + 1, count));
    return load(index);
  };
  options.samples = samples;
  return options;
}

bool haveSameOutputs(const Model& a, const Model& b) {
  return std::ranges::equal(a.modules(), b.modules(), {}, &Module::outputs, &Module::outputs);
}

}  // namespace

Workshop::Workshop(Model source, Dataset dataset, WorkshopSettings settings, const Progress& progress,
                   const std::stop_token& stop)
    : source_(std::move(source)), dataset_(std::move(dataset)), settings_(std::move(settings)) {
  options_.entry = dataset_.calibration.front().entry;
  options_.lowering.device.threads = settings_.threads;
  options_.samples = samplesOf(dataset_);
  for (const Example& example : dataset_.heldBack) heldBack_.push_back(loadExample(example));
  expected_ = runHeldBack(reference_ = source_, stop);
  sourceBytes_ = sourceBytesOf(source_);

  const Recipe& base = settings_.base;
  const Model prepared = runPipeline(source_, base.preparation(), withProgress(options_, progress, "Preparing"),
                                     Verification::FirstAndLast, stop)
                             .result();
  if (!haveSameOutputs(source_, prepared)) expected_ = runHeldBack(reference_ = prepared, stop);

  const passes::PipelineOptions calibrating = withProgress(options_, progress, "Calibrating");
  const SampleSessions sessions(source_, calibrating, stop);
  Rewriter rewriter(prepared, "");
  const passes::quantize::Estimator estimator(
      {rewriter, calibrating, stop, &sessions},
      {base.remedies.contains("smooth-outliers"), base.remedies.contains("choose-ranges"),
       base.remedies.contains("compensate-rounding")});
  if (progress) progress("Estimating the cost of each precision");
  choices_ = listChoices(prepared, estimator, base,
                         settings_.integersOnly      ? Activations::IntegersOnly
                         : dataset_.distrust.empty() ? Activations::Any
                                                     : Activations::FloatsOnly,
                         stop);
  require(std::ranges::any_of(choices_.nodes, [](const Node& node) { return node.options.size() > 1; }),
          "the model has no float32 operator that could be quantised for {}; give the float model",
          nameOf(base.target));
  fixedBytes_ = static_cast<double>(fileBytesOf(prepared, settings_.format, stop)) -
                choices_.costOf(choices_.uniform(Precision::Float32)).bytes;
}

std::vector<Tensor> Workshop::heldBackInput(const Model& candidate, std::size_t index) const {
  const ModuleId entry = dataset_.heldBack[index].entry;
  return inputsForStage(source_[entry], candidate[entry], heldBack_[index]);
}

std::vector<OutputValues> Workshop::runHeldBack(const Model& model, const std::stop_token& stop) const {
  Session session(model, {.entry = options_.entry, .threads = settings_.threads});
  std::vector<OutputValues> outputs;
  outputs.reserve(heldBack_.size());
  for (std::size_t index = 0; index < heldBack_.size(); ++index)
    outputs.push_back(
        session.run(dataset_.heldBack[index].entry, heldBackInput(model, index), !dataset_.carriesState, stop));
  return outputs;
}

std::vector<OutputError> Workshop::judge(std::span<const OutputValues> outputs) const {
  OutputJudge judge(reference_, {.entry = options_.entry, .inputSets = outputs.size()}, {});
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Example& example = dataset_.heldBack[index];
    require(outputs[index].size() == expected_[index].size(), "its outputs are not those of the float model");
    judge.add({example.entry, index}, example.name, {expected_[index]}, {outputs[index]});
  }
  return judge.outputs();
}

Recipe Workshop::recipeFor(const Assignment& assignment) const {
  Recipe recipe = settings_.base;
  recipe.rules = choices_.rulesFor(assignment);
  return recipe;
}

Candidate Workshop::make(const Recipe& recipe, const std::stop_token& stop) const {
  Candidate candidate{recipe};
  {
    const Timeline timeline = runPipeline(source_, recipe.pipeline(), options_, Verification::FirstAndLast, stop);
    candidate.model = timeline.result();
    const auto marked =
        std::ranges::find(timeline.stages.rbegin(), timeline.stages.rend(), kAssigningPass, &Stage::pass);
    candidate.assignment = choices_.assignedIn(marked == timeline.stages.rend() ? choices_.stage : marked->model);
  }
  candidate.estimate = choices_.costOf(candidate.assignment);
  candidate.bytes = fileBytesOf(candidate.model, settings_.format, stop);
  candidate.outputs = judge(runHeldBack(candidate.model, stop));
  require(std::ranges::any_of(candidate.outputs, &OutputError::hasValues),
          "the float model gives no finite output for the held-back inputs, so nothing can be judged");
  candidate.sqnr = lowestSqnrOf(candidate.outputs);
  return candidate;
}

std::uint64_t sourceBytesOf(const Model& model) {
  const bool isBinary = model.info().format != FileFormat::Coco && model.info().fileBytes > 0;
  return isBinary ? model.info().fileBytes : fileBytesOf(model, FileFormat::Tflite, {});
}

double lowestSqnrOf(std::span<const OutputError> outputs) {
  double lowest = INFINITY;
  for (const OutputError& output : outputs) lowest = std::min(lowest, output.lowestSqnr());
  return compare::finiteSqnr(lowest);
}

Recipe restrictedTo(const Dataset& dataset, Recipe recipe, bool integersOnly) {
  if (dataset.distrust.empty()) return recipe;
  require(!integersOnly && !recipe.needsRanges() && expandsWeights(recipe.target),
          "integer activations need ranges from real inputs, but {}", dataset.distrust);
  std::erase_if(recipe.remedies, [](const std::string& remedy) { return remedy != "quantize-tables"; });
  return recipe;
}

}  // namespace passlens::engine::quantize
