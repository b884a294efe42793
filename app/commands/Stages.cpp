#include "app/commands/Stages.h"

#include <algorithm>
#include <utility>

#include "app/commands/Results.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/OutsideStep.h"
#include "engine/session/PartitionFile.h"
#include "engine/session/Session.h"
#include "engine/timeline/Stepping.h"
#include "passes/UserText.h"
#include "passes/pipelines/Registry.h"

namespace passlens::app {
namespace {

passes::PipelineOptions loweringOptionsOf(const StageOptions& stage, const Model& model) {
  const PlacementOptions& placement = stage.placement;
  passes::PipelineOptions options;
  if (!placement.partition.empty()) {
    const Bytes file = readFile(placement.partition);
    try {
      const std::vector<std::string> notices = engine::applyPartitionFile(file.text(), options);
      if (!std::exchange(*placement.hasToldOfPartition, true)) std::ranges::for_each(notices, notice);
    } catch (const InvalidInput&) {
      rethrowWithContext(printable(placement.partition));
    }
  }
  passes::LoweringOptions& lowering = options.lowering;
  if (!placement.backends.empty()) options.backend = *backendNamed(placement.backends.front());
  if (placement.backends.size() > 1 || placement.noFallback) lowering.fallbacks.clear();
  for (std::size_t i = 1; i < placement.backends.size(); ++i)
    lowering.fallbacks.push_back(*backendNamed(placement.backends[i]));
  for (const std::string& assignment : placement.overrides) engine::applyOverride(assignment, lowering, &model);
  lowering.scheduler = placement.scheduler;
  lowering.planner = stage.planner;
  lowering.device = stage.device;
  // Otherwise a run in 32 bits would pass for one in 16.
  require(!stage.device.float16 || stage.isHeldAgainstDevice ||
              engine::asksForFloat16({.backend = options.backend, .lowering = lowering}),
          "only the {0} back end computes in 16 bits, so --float16 needs --backend {0}",
          runtime::backendChoicesText(runtime::deviceBackends()));
  return options;
}

/// PASS is its first run in the pipeline, and PASS:2 its second.
std::size_t findPass(std::span<const std::string> ids, std::string_view name) {
  const std::size_t colon = std::min(name.find(':'), name.size());
  int left = colon == name.size() ? 1 : wholeNumber<int>(name.substr(colon + 1)).value_or(0);
  const auto found = std::ranges::find_if(
      ids, [&](const std::string& id) { return passes::passIdOf(id) == name.substr(0, colon) && --left == 0; });
  if (found != ids.end()) return found - ids.begin();
  require(std::ranges::count(passes::allPipelines(), name, &passes::PipelineInfo::name) == 0,
          "{} is a pipeline, not a pass; give it to --pipeline", quote(name));
  invalid("the pipeline does not run {}; it runs: {}", quote(name), ids.empty() ? "nothing" : join(ids, ", "));
}

/// Splits PASS@N. The number is 0 if there is none.
std::pair<std::string_view, std::size_t> splitRewrite(std::string_view name) {
  const std::size_t at = name.find('@');
  if (at == std::string_view::npos) return {name, 0};
  const std::size_t number = wholeNumber<std::size_t>(name.substr(at + 1)).value_or(0);
  if (number == 0) invalid("{} names no rewrite; they count from 1", quote(name));
  return {name.substr(0, at), number};
}

engine::Moment findMoment(const engine::Timeline& timeline, std::string_view name) {
  std::vector<std::string> ids;
  ids.reserve(timeline.stages.size());
  for (const engine::Stage& stage : timeline.stages) ids.push_back(stage.pass);
  const auto [pass, number] = splitRewrite(name);
  const std::size_t stage = findPass(std::span(ids).subspan(1), pass) + 1;
  const std::size_t count = timeline.stages[stage].journal.rewrites.size();
  require(number <= count, "{} makes {}, so there is no {}", pass, counted(count, "rewrite"), name);
  return {stage, number ? number : count};
}

}  // namespace

LoadedFile openFile(const ModelOptions& options) {
  require(!options.path.empty(), "name a model");
  if (caller().models.contains(options.path)) return {caller().models.at(options.path)};
  try {
    return loadFile(options.path, options.member);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("cannot read")) throw;
    rethrowWithContext(printable(options.path));
  }
}

void requireNotTheModel(const std::filesystem::path& output, const ModelOptions& model) {
  std::error_code isMissing;
  require(!equivalent(output, model.path, isMissing), "{} is the model itself; write to another file",
          printable(output.string()));
}

std::pair<std::size_t, std::string> resolveInput(const Model& model, ModuleId entry, const std::string& assignment) {
  const Module& module = model[entry];
  // Both the name and the value may have an `=` of their own.
  for (std::size_t at = assignment.find('='); at != std::string::npos; at = assignment.find('=', at + 1)) {
    const std::string_view name = std::string_view(assignment).substr(0, at);
    if (!engine::inputsNamed(model, entry, name).empty())
      return {engine::soleInputNamed(model, entry, name), assignment.substr(at + 1)};
  }
  if (module.inputs().size() == 1 && (assignment.find('=') == std::string::npos || std::filesystem::exists(assignment)))
    return {0, assignment};
  invalid("{} names no input; write NAME=..., where NAME is a position or one of: {}", quote(assignment),
          join(module.inputs(), ", ", [&](InputId input) { return quote(module[input].name); }));
}

passes::PipelineOptions pipelineOptionsOf(const StageOptions& stage, const Model& model) {
  passes::PipelineOptions options = loweringOptionsOf(stage, model);
  if (!stage.signature.empty()) options.entry = passes::signatureNamed(model, stage.signature).module;
  for (const std::string& assignment : stage.shapes) {
    require(options.entry.value < model.modules().size(), "the model has no subgraph, so it has no inputs");
    const auto [position, text] = resolveInput(model, options.entry, assignment);
    options.inputShapes[position] = passes::parseShape(text);
  }
  return options;
}

engine::RunOptions runOptionsOf(const passes::PipelineOptions& options) {
  return {.backend = options.backend,
          .entry = options.entry,
          .threads = options.lowering.device.threads,
          .lowering = options.lowering};
}

engine::Timeline runTimeline(const StageOptions& stage, const Model& model, std::string_view fallback,
                             passes::PipelineOptions options, engine::Verification verification) {
  std::vector<std::string> ids =
      passes::expandPipeline(stage.pipeline.value_or(std::string(stage.after.empty() ? fallback : "default")));
  if (!stage.after.empty()) ids.resize(findPass(ids, splitRewrite(stage.after).first) + 1);

  // Rewrites are numbered as in the pipeline with nothing switched off.
  std::optional<engine::Timeline> whole;
  std::vector<std::string> kept = ids;
  for (const std::string& name : stage.disabled) {
    if (splitRewrite(name).second == 0) {
      kept[findPass(ids, name)].clear();
      std::ranges::replace_if(kept, [&](const std::string& step) { return passes::passIdOf(step) == name; }, "");
      continue;
    }
    if (!whole)
      whole = engine::runPipeline(model, join(ids, ","), options, engine::Verification::FirstAndLast, caller().stop);
    options.disabledRewrites.insert(engine::keyOf(engine::rewriteAt(*whole, findMoment(*whole, name))));
  }

  engine::Timeline timeline = engine::runPipeline(model, join(kept, ","), options, verification, caller().stop);
  if (!timeline.error && splitRewrite(stage.after).second) engine::cutAt(timeline, findMoment(timeline, stage.after));
  return timeline;
}

engine::Timeline runTimeline(const StageOptions& stage, const Model& model, std::string_view fallback) {
  return runTimeline(stage, model, fallback, pipelineOptionsOf(stage, model));
}

const Model& finalStage(const engine::Timeline& timeline) try {
  return timeline.result();
} catch (const InvalidInput& error) {
  const engine::Stage& last = timeline.stages.back();
  const bool isUnreadableFile = last.journal.rewrites.empty() && !engine::filesOfSteps(last.pass).empty();
  if (hasErrors(timeline.stages.front().diagnostics) || last.pass == "shape-specialisation" || isUnreadableFile) throw;
  throw CheckFailed(error.what());
}

}  // namespace passlens::app
