#include "tests/fuzz/Exercise.h"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <thread>

#include <unistd.h>

#include "core/diff/Alignment.h"
#include "core/diff/ModelDiff.h"
#include "core/diff/StageDiff.h"
#include "core/formats/ModelFile.h"
#include "core/formats/ModelNotes.h"
#include "core/formats/Npy.h"
#include "core/ir/Data.h"
#include "core/ir/StaleShapes.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "core/ops/FlexMap.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/session/SampleSessions.h"
#include "engine/session/Session.h"
#include "engine/timeline/Timeline.h"
#include "passes/saving/SaveStage.h"
#include "tests/support/Backends.h"

namespace passlens::fuzz {
namespace {

/// Larger models are legal, but would spend the time on arithmetic.
bool isSmall(const Model& model) {
  constexpr std::int64_t kMostElements = 1 << 14;
  constexpr std::int64_t kMostMacs = 1 << 18;
  const auto hasSmallViews = [](const Module& module, const auto& ids) {
    return std::ranges::all_of(ids, [&](auto id) { return elementCount(module[id].nominalShape()) <= kMostElements; });
  };
  const auto hasSmallBags = [](const Module& module) {
    return std::ranges::all_of(module.all<Bag>(), [&](BagId bag) { return module[bag].size <= kMostElements; });
  };
  return std::ranges::all_of(model.modules(), hasSmallBags) &&
         std::ranges::all_of(model.modules(),
                             [&](const Module& module) {
                               return hasSmallViews(module, module.all<Object>()) &&
                                      hasSmallViews(module, module.inputs());
                             }) &&
         statisticsOf(model).macs <= kMostMacs;
}

/// Stored shapes that are stale may be far too small.
bool turnsOutSmall(const Model& model) {
  if (!hasStaleShapes(verify(model))) return true;
  const engine::Timeline corrected = engine::runPipeline(model, "shape-inference");
  return corrected.error || isSmall(corrected.result());
}

/// Ends a pipeline whose edits have made the model large, before a pass runs it on samples.
class SmallOnly final : public passes::Pass {
public:
  static constexpr std::string_view kId = "small-only";

  SmallOnly() : Pass({kId, "", passes::Exactness::Exact}) {}
  void run(passes::PassContext& context) const override { require(isSmall(context.model()), "the model is large"); }
};

/// Cancels a run of a model that may loop, long before the limit on loops would.
class Patience {
public:
  explicit Patience(const Model& model) {
    if (model.modules().size() < 2) return;
    timer_ = std::jthread([source = source_](const std::stop_token& finished) mutable {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, finished, std::chrono::milliseconds(100), [] { return false; });
      source.request_stop();
    });
  }

  std::stop_token token() const { return source_.get_token(); }

private:
  std::stop_source source_;
  std::jthread timer_;
};

void run(const Model& stage, BackendId backend) {
  if (stage.modules().empty() || !isSmall(stage)) return;
  attempt([&] {
    const engine::RunOptions options{.backend = backend, .skipUnsupported = true};
    const std::vector<Tensor> inputs = engine::randomInputsFor(stage);
    for (const std::optional<Tensor>& output :
         engine::runStage(stage, inputs, options, Patience(stage).token()).outputs) {
      if (output) writeNpy(*output);
    }
  });
}

void saveAndReopen(const Model& stage, std::string_view extension) {
  const std::string path = fmt::format("{}/saved{}", scratchFolder(), extension);
  try {
    passes::saveStage(stage, path);
  } catch (const Error&) {
    return;
  }
  try {
    throwIfErrors(verify(loadModel(path)));
  } catch (const Error& error) {
    reportFinding(fmt::format("the saved {} file is not sound", extension), error.what());
  }
}

/// A timeline turns whatever a pass throws into a message, so the pass is run again by itself to see what that was.
void checkRefusal(const engine::Timeline& timeline, const passes::PipelineOptions& options) {
  const engine::Stage& last = timeline.stages.back();
  if (timeline.stages.size() < 2 || hasErrors(timeline.stages[0].diagnostics)) return;
  if (hasErrors(last.diagnostics)) reportFinding("a pass broke a sound model", last.failure);
  if (last.failure.find("it does not settle") != std::string::npos) reportFinding("a pass never ends", last.failure);
  if (last.pass == SmallOnly::kId) return;
  Rewriter rewriter(timeline.stages.end()[-2].model, last.pass);
  const engine::SampleSessions samples(timeline.source(), options, {});
  passes::PassContext context{rewriter, options, {}, &samples};
  attempt([&] { passes::applyPass(passes::parsePipeline(last.pass + last.arguments).at(0), context); });
}

/// Nothing if the pipeline refused the model.
std::optional<Model> resultOf(const engine::Timeline& timeline, const passes::PipelineOptions& options = {}) {
  if (!timeline.error) return timeline.result();
  checkRefusal(timeline, options);
  return std::nullopt;
}

std::optional<Model> afterPipeline(const Model& model, std::string_view pipeline) {
  return resultOf(engine::runPipeline(model, pipeline));
}

bool usesGpu(const Model& model) {
  return std::ranges::any_of(model.modules(), [](const Module& module) {
    return std::ranges::any_of(module.program(), [&](InstrId id) { return module[id].backend == test::kVulkan; });
  });
}

/// Each input takes one of these ways besides `default`, which makes for more inputs a second.
void takeSideRoad(const Model& model, std::uint64_t choice) {
  constexpr auto kRoads = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"enco", ".coco"},
      {"onert", ".coco"},
      {"optimize", ".tflite"},
      {"optimize", ".circle"},
      {"quantize-weights,weights-to-f16,decompose-softmax,decompose-hard-swish,fuse-circle-operators", ".circle"},
  });
  const auto& [pipeline, extension] = kRoads[choice % kRoads.size()];
  const std::optional<Model> stage = afterPipeline(model, pipeline);
  if (!stage) return;
  diffText(model, *stage);
  diffModels(model, *stage);
  saveAndReopen(*stage, extension);
  if (extension == ".coco") run(*stage, test::kCpu);
}

}  // namespace

Bytes exactCopy(std::span<const std::uint8_t> input) {
  const auto copy = std::make_shared<std::vector<std::uint8_t>>(input.begin(), input.end());
  return {{copy, reinterpret_cast<const std::byte*>(copy->data())}, input.size()};
}

const std::string& scratchFolder() {
  static const std::string kFolder = [] {
    const std::filesystem::path folder = std::filesystem::temp_directory_path() / fmt::format("fuzz-{}", getpid());
    create_directory(folder);
    return folder.string();
  }();
  return kFolder;
}

void reportFinding(std::string_view what, std::string_view detail) {
  fmt::print(stderr, "FINDING: {}: {}\n", what, detail);
  std::abort();
}

Model soundModel(std::string_view text) {
  Model model = parseModel(text);
  throwIfErrors(verify(model));
  return model;
}

bool inspect(const Model& model) {
  const bool sound = !hasErrors(verify(model));
  statisticsOf(model);
  printModel(model);
  attempt([&] { embeddedLabels(model, 0); });
  embeddedNormalisation(model, 0);
  if (!isSmall(model)) return sound;
  for (const Module& module : model.modules()) {
    for (const OpId id : module.all<Op>()) decodeFlexMap(module[id].attributes.text("custom_options"));
    for (const ObjectId id : module.all<Object>()) {
      if (const std::optional<Tensor> value = constantValue(module, module[id])) previewText(*value, 4);
    }
  }
  return sound;
}

void exerciseModel(const Bytes& file) {
  attempt([&] {
    const Model model = readModel(file);
    if (!inspect(model)) {
      afterPipeline(model, "sort-operators");
      diffModels(model, model);
      alignedWith(model, model);
      return;
    }
    if (usesGpu(model)) return;
    if (turnsOutSmall(model)) run(model, test::kReference);
    if (const std::optional<Model> lowered = afterPipeline(model, "default")) run(*lowered, test::kCpu);
    takeSideRoad(model, file.hash());
  });
}

void exercisePipeline(const Model& model, std::span<const passes::PipelineStep> steps) {
  if (model.modules().empty() || hasErrors(verify(model)) || !isSmall(model) || !turnsOutSmall(model) || usesGpu(model))
    return;
  const SmallOnly smallOnly;
  std::vector<const passes::IPass*> guarded;
  for (const passes::PipelineStep& step : steps) guarded.insert(guarded.end(), {&step, &smallOnly});
  passes::PipelineOptions options;
  options.samples = engine::oneSample(engine::randomInputsFor(model));
  const std::optional<Model> stage = resultOf(
      engine::runPasses(model, guarded, options, engine::Verification::FirstAndLast, Patience(model).token()), options);
  if (!stage) return;
  saveAndReopen(*stage, ".tflite");
  run(*stage, test::kCpu);
}

}  // namespace passlens::fuzz
