#include "engine/timeline/Timeline.h"

#include <algorithm>
#include <chrono>

#include "core/ir/StaleShapes.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "engine/session/SampleSessions.h"
#include "engine/timeline/Stepping.h"
#include "passes/graph/GraphPasses.h"
#include "passes/graph/ShapeAnalysis.h"
#include "passes/lowering/LoweringPasses.h"
#include "passes/pipelines/Registry.h"

namespace passlens::engine {
namespace {

/// Passes rely on static extents, so other ones must be in place before any pass runs.
bool overridesStaticShapes(const Model& model, const passes::PipelineOptions& options) {
  return std::ranges::any_of(options.inputShapes, [&](const auto& given) {
    const Module& entry = model[options.entry];
    return given.first < entry.inputs().size() && !admits(entry[entry.inputs()[given.first]], given.second);
  });
}

/// Passes trust stored shapes. So where those are stale, they are corrected before the first pass that reads them.
void correctShapesFirst(std::vector<const passes::IPass*>& passes) {
  const auto first = std::ranges::find_if(
      passes, [](const passes::IPass* pass) { return !pass->repairs() && pass->id() != passes::removeDead().id(); });
  if (first == passes.end() || (*first)->id() == passes::shapeInference().id() ||
      (*first)->id() == passes::shapeSpecialisation().id())
    return;
  passes.insert(first, &passes::shapeInference());
}

void stopAt(Timeline& timeline, std::string_view context) {
  Stage& stage = timeline.stages.back();
  try {
    throw;
  } catch (const Cancelled&) {
    throw;
  } catch (const Unsupported& error) {
    stage.failure = fmt::format("{}{}", context, error.what());
    timeline.error = std::make_exception_ptr(Unsupported(stage.failure));
  } catch (const std::bad_alloc&) {
    stage.failure = fmt::format("{}there is not enough memory", context);
    timeline.error = std::make_exception_ptr(Unsupported(stage.failure));
  } catch (const std::exception& error) {
    stage.failure = fmt::format("{}{}", context, error.what());
    timeline.error = std::make_exception_ptr(InvalidInput(stage.failure));
  }
}

/// Watches the rewrites of one pass: refuses those that are switched off, and stops a pass that breaks the IR or never
/// settles. The faulty rewrite itself is kept, so that its state can be seen.
class RewriteGuard {
public:
  RewriteGuard(const Model& start, const passes::PipelineOptions& options, bool verifies)
      : options_(options), verifies_(verifies) {
    for (const Module& module : start.modules())
      allowance_ += 20 * (module.idLimit<Instr>() + module.idLimit<Bag>() + module.idLimit<Object>());
  }

  std::optional<std::string> operator()(const Rewrite& rewrite, const Model& model) {
    throwIfBroken();
    if (!options_.disabledRewrites.empty() && options_.disabledRewrites.contains(keyOf(rewrite)))
      return "this rewrite is switched off";
    require(++count_ <= allowance_, "it does not settle: it has made {} rewrites", allowance_);
    if (!verifies_) return std::nullopt;
    const Module& module = model[rewrite.anchor.module];
    // Seen by themselves, sound entities can look wrong if their neighbours' stored shapes are only hints.
    if (hasErrors(verifyEntities(module, rewrite.added)) || hasErrors(verifyEntities(module, rewrite.changed))) {
      faults_ = verify(passes::withoutLowering(model));
      verifies_ = hasErrors(faults_);
    }
    return std::nullopt;
  }

  void throwIfBroken() const try { throwIfErrors(faults_); } catch (const InvalidInput&) {
    rethrowWithContext(fmt::format("after its rewrite {}, the model is not sound", count_));
  }

private:
  const passes::PipelineOptions& options_;
  bool verifies_;
  std::size_t allowance_ = 1000;
  std::size_t count_ = 0;
  std::vector<Diagnostic> faults_;
};

/// Notes whether a pass asks anything of its samples.
class NotedSamples final : public passes::SampleRunner {
public:
  explicit NotedSamples(const SampleRunner& samples) : samples_(samples) {}

  bool wereUsed() const { return wereUsed_; }

  bool areGiven() const override { return use().areGiven(); }
  std::size_t count() const override { return use().count(); }
  void observe(const Model& stage, std::span<const Location> watch, const Observer& observer) const override {
    use().observe(stage, watch, observer);
  }
  std::map<Location, double> timeInstrs(const Model& stage, BackendId backend) const override {
    return use().timeInstrs(stage, backend);
  }
  std::any& measurements() const override { return use().measurements(); }

private:
  const SampleRunner& use() const {
    wereUsed_ = true;
    return samples_;
  }

  const SampleRunner& samples_;
  mutable bool wereUsed_ = false;
};

void appendStage(Timeline& timeline, const passes::IPass& pass, const passes::PipelineOptions& options,
                 const SampleSessions& sessions, Verification verification, const std::stop_token& stop) {
  Rewriter rewriter(timeline.stages.back().model, std::string(pass.id()));
  RewriteGuard guard(rewriter.model(), options, verification == Verification::EveryPass && !pass.repairs());
  rewriter.setGate(std::ref(guard));
  const NotedSamples samples(sessions);
  passes::PassContext context{rewriter, options, stop, &samples};
  timeline.stages.push_back({.pass = std::string(pass.id()), .arguments = pass.arguments().spelling()});
  const auto start = std::chrono::steady_clock::now();
  try {
    passes::applyPass(pass, context);
    guard.throwIfBroken();
  } catch (const std::exception&) {
    stopAt(timeline, fmt::format("{} failed: ", pass.id()));
  }
  Stage& stage = timeline.stages.back();
  stage.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  stage.model = rewriter.model();
  stage.usedSamples = samples.wereUsed();
  stage.journal = rewriter.takeJournal();
}

void stopOnErrors(Timeline& timeline, std::string_view context) try {
  throwIfErrors(timeline.stages.back().diagnostics);
} catch (const InvalidInput&) {
  stopAt(timeline, context);
}

/// The verifier's words on a model and on what its shapes turn out to be, warnings included.
std::vector<std::string> faultsOnceShapesAreSettled(const Model& model, const passes::PipelineOptions& options,
                                                    const std::stop_token& stop) {
  std::vector<std::string> faults;
  const auto addFaultsOf = [&](const Model& version) {
    for (const Diagnostic& diagnostic : verify(version)) faults.push_back(diagnostic.message);
  };
  addFaultsOf(model);
  try {
    Rewriter rewriter(passes::withoutLowering(model), "");
    passes::PassContext context{rewriter, options, stop};
    passes::settleShapes(context, true);
    addFaultsOf(rewriter.model());
  } catch (const InvalidInput& fault) {
    faults.emplace_back(fault.what());
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): nothing more can be learnt of its shapes.
  }
  return faults;
}

/// A pass that works out shapes or constants, or inlines a subgraph, can bring to light a fault that was there before.
/// This gives that fault as the stage before the pass shows it.
std::optional<std::string> latentFault(const Stage& before, const Stage& broken, const passes::PipelineOptions& options,
                                       const std::stop_token& stop) {
  if (hasErrors(before.diagnostics)) return std::nullopt;
  const std::string& error = std::ranges::find(broken.diagnostics, Severity::Error, &Diagnostic::severity)->message;
  // The entity that the message starts with may have another name by now.
  const std::string_view reason = std::string_view(error).substr(error.rfind(": ") + 1);
  for (std::string& fault : faultsOnceShapesAreSettled(before.model, options, stop)) {
    if (fault.find(reason) != std::string::npos) return std::move(fault);
  }
  return std::nullopt;
}

/// The last stage has errors. Ends the timeline at the first that has any.
void blameFirstBrokenStage(Timeline& timeline, std::size_t lastSound, const passes::PipelineOptions& options,
                           const std::stop_token& stop) {
  for (std::size_t index = lastSound + 1;; ++index) {
    Stage& stage = timeline.stages[index];
    stage.diagnostics = verify(stage.model);
    if (!hasErrors(stage.diagnostics)) continue;
    const Stage& before = timeline.stages[index - 1];
    if (const std::optional<std::string> fault = latentFault(before, stage, options, stop)) {
      timeline.stages.resize(index + 1);
      stage = {.pass = stage.pass,
               .model = before.model,
               .diagnostics = before.diagnostics,
               .failure = "the model does not fit its own shapes: " + *fault,
               .arguments = stage.arguments};
      timeline.error = std::make_exception_ptr(InvalidInput(stage.failure));
      return;
    }
    if (index + 1 == timeline.stages.size() && timeline.error) return;
    timeline.stages.resize(index + 1);
    return stopOnErrors(timeline, fmt::format("after {}, the model is not sound: ", stage.pass));
  }
}

}  // namespace

const Model& Timeline::result() const {
  if (error) std::rethrow_exception(error);
  return stages.back().model;
}

Model Timeline::modelAt(std::size_t stage, std::size_t rewrites) const {
  const std::vector<Rewrite>& journal = stages.at(stage).journal.rewrites;
  const bool forwards = rewrites < journal.size() / 2;
  Model model = stages[stage - forwards].model;
  for (std::size_t i = 0; forwards && i < rewrites; ++i) journal[i].redo(model);
  for (std::size_t i = journal.size(); !forwards && i > rewrites; --i) journal[i - 1].undo(model);
  return model;
}

Timeline runPasses(const Model& model, std::span<const passes::IPass* const> passes,
                   const passes::PipelineOptions& options, Verification verification, const std::stop_token& stop) {
  Timeline timeline;
  timeline.stages.push_back({.model = model, .diagnostics = verify(model)});
  std::vector<const passes::IPass*> steps(passes.begin(), passes.end());
  if (hasStaleShapes(timeline.stages[0].diagnostics)) correctShapesFirst(steps);
  if (steps.empty() || !steps.front()->repairs()) stopOnErrors(timeline, "");

  const SampleSessions sessions(model, options, stop);
  std::size_t lastVerified = 0;
  bool changed = false;
  for (std::size_t i = 0; i < steps.size() && !timeline.error; ++i) {
    appendStage(timeline, *steps[i], options, sessions, verification, stop);
    Stage& stage = timeline.stages.back();
    changed |= !stage.journal.rewrites.empty();
    if (verification != Verification::EveryPass && !steps[i]->repairs() && i + 1 < steps.size() && !timeline.error)
      continue;
    stage.diagnostics = changed ? verify(stage.model) : timeline.stages[lastVerified].diagnostics;
    if (hasErrors(stage.diagnostics)) blameFirstBrokenStage(timeline, lastVerified, options, stop);
    lastVerified = i + 1;
    changed = false;
  }
  return timeline;
}

Timeline runPipeline(const Model& model, std::string_view pipeline, const passes::PipelineOptions& options,
                     Verification verification, const std::stop_token& stop) {
  const std::vector<passes::PipelineStep> steps = passes::parsePipeline(pipeline);
  std::vector<const passes::IPass*> passes(steps.size());
  std::ranges::transform(steps, passes.begin(), [](const passes::IPass& step) { return &step; });
  if (overridesStaticShapes(model, options))
    passes.insert(std::ranges::find(passes, false, &passes::IPass::repairs), &passes::shapeSpecialisation());
  return runPasses(model, passes, options, verification, stop);
}

}  // namespace passlens::engine
