#include "engine/bisect/ValueCheck.h"

#include <algorithm>
#include <utility>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/bisect/ValueCache.h"
#include "engine/compare/Comparison.h"
#include "engine/compare/RunTimeRounding.h"
#include "engine/sequence/SequencePlan.h"
#include "engine/verdict/JudgedRuns.h"

namespace passlens::engine {
namespace {

using compare::Side;

bool takes(const Module& entry, std::span<const Tensor> inputs) {
  return std::ranges::equal(entry.inputs(), inputs,
                            [&](InputId id, const Tensor& input) { return admits(entry[id], input.shape); });
}

/// Whether a stage has anything that the cache's runs, which drop all lowering, do not execute.
bool hasLowering(const Model& model) {
  return std::ranges::any_of(model.modules(), [](const Module& module) {
    return std::ranges::any_of(module.program(), [&](InstrId instr) { return module[instr].backend.has_value(); });
  });
}

/// A whole run for each rewrite, as in a loop's body, would take quadratic time. So after the first few runs of a pass,
/// each takes in twice as many further rewrites.
std::size_t rewritesToTakeAlong(std::size_t wholeRuns) {
  constexpr std::size_t kSingleRuns = 4;
  return wholeRuns < kSingleRuns ? 0 : std::size_t{1} << (wholeRuns - kSingleRuns);
}

/// Later operators may amplify a change, so only a much smaller one counts as none.
runtime::Tolerance negligibleWithin(const runtime::Tolerance& tolerance) {
  return {tolerance.relative / 10, tolerance.absolute ? std::optional(*tolerance.absolute / 10) : std::nullopt};
}

/// Lowering makes a plan for the shapes of the first set, so no pass is to blame if it fails on others. Gives the
/// number of sets that are dropped.
std::size_t keepSetsShapedLike(std::span<const Tensor> first, Scope& scope, const std::stop_token& stop) {
  if (!scope.loadSet) return 0;
  std::vector<std::size_t> kept;
  for (std::size_t set = 0; set < scope.inputSets; ++set) {
    throwIfStopped(stop);
    if (std::ranges::equal(scope.loadSet(set).tensors, first, {}, &Tensor::shape, &Tensor::shape)) kept.push_back(set);
  }
  scope.loadSet = [kept, load = scope.loadSet](std::size_t set) { return load(kept.at(set)); };
  return std::exchange(scope.inputSets, kept.size()) - kept.size();
}

/// The first call of one signature, with all its tensors.
struct CachedCall {
  ModuleId entry;
  std::vector<Tensor> inputs;
  ValueCache cache;
  OutputValues expected;
  OutputValues expectedLogits;
};

class ValueChecker {
public:
  ValueChecker(const Timeline& timeline, Side first, CallPlan plan, const runtime::Tolerance& tolerance,
               const std::stop_token& stop)
      : timeline_(timeline), first_(std::move(first)), plan_(std::move(plan)), tolerance_(tolerance), stop_(stop) {
    takeExpectedValues(onHost(first_.model));
  }

  /// On all that has been checked so far, unless that had a mismatch.
  const Verdict& verdict() const { return verdict_; }

  std::optional<ValueMismatch> checkStage(std::size_t index) {
    const Stage& stage = timeline_.stages[index];
    if (stage.journal.rewrites.empty()) return std::nullopt;
    const std::vector<CachedCall> atStart = cached_;
    Model before = timeline_.stages[index - 1].model;
    Model after = before;
    const std::vector<Rewrite>& rewrites = stage.journal.rewrites;
    for (std::size_t done = 0, wholeRuns = 0; done < rewrites.size();) {
      throwIfStopped(stop_);
      const Rewrite& rewrite = rewrites[done++];
      rewrite.redo(after);
      const auto absorbs = [&](CachedCall& call) {
        return call.cache.absorbs(rewrite, before, after, negligibleWithin(tolerance_));
      };
      if (std::ranges::all_of(cached_, absorbs)) {
        rewrite.redo(before);
        continue;
      }
      const std::size_t until = std::min(rewrites.size(), done + rewritesToTakeAlong(wholeRuns++));
      while (done < until) rewrites[done++].redo(after);
      if (auto mismatch = recompute({index, done}, after, atStart)) return blameWithin(*std::move(mismatch), atStart);
      before = after;
    }
    const Verdict verdict = runAsItIs(stage.model);
    if (verdict.isDifferent()) return blameWithin({{index, rewrites.size()}, {}, {}, verdict.reason}, atStart);
    if (verdict_.isSame() && !verdict.isSame()) {
      verdict_ = verdict;
      verdict_.reason = fmt::format("after {}, {}", stage.pass, verdict.reason);
    }
    return std::nullopt;
  }

  /// Whether every operator of the stage agrees with the first stage's, so that outputs which differ all the same show
  /// only how a model that quantises as it runs magnifies rounding.
  bool differsOnlyByRounding(const Model& model) const try {
    if (!compare::quantisesAtRunTime(first_.model)) return false;
    const compare::Comparison result =
        compare::compareSides(onHost(first_.model), sideAsItIs(model), plan_, {tolerance_}, stop_);
    return result.verdict.isSame() && result.outputsDiffer;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    return false;
  }

  /// Says in which step of a sequence, and at which operator, the blamed rewrite first shows.
  void findDeparture(ValueMismatch& mismatch) const try {
    const Model model = timeline_.modelAt(mismatch.moment.stage, mismatch.moment.rewrite);
    const compare::Comparison result =
        compare::compareSides(onHost(first_.model), sideAsItIs(model), plan_, {tolerance_}, stop_);
    if (!result.departure) return;
    const ObjectId tensor = result.tensors[result.departure->tensor].sites[1].object;
    mismatch = {mismatch.moment,
                {result.entries[1], tensor},
                describe(model[result.entries[1]], tensor),
                result.departure->text};
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the mismatch says already why the stage does not run.
  }

  /// From now on, later stages are held to this one.
  void restartFrom(const Stage& stage) {
    first_ = sideOf(stage.model);
    const Verdict soFar = std::exchange(verdict_, {});
    takeExpectedValues(sideAsItIs(stage.model));
    if (!soFar.isSame()) verdict_ = soFar;
    verdict_.coverage.notes = soFar.coverage.notes;
    verdict_.coverage.notes.push_back(
        fmt::format("every operator agrees after {}, but the model quantises as it runs, which magnifies that rounding",
                    stage.pass));
  }

private:
  void takeExpectedValues(const Side& side) {
    cached_.clear();
    expected_.clear();
    for (const ModuleId entry : plan_.entries()) cacheFirstCall(entry);
    OutputJudge judge = newJudge();
    MatchedRunner runner(first_, side, plan_.calls.size());
    for (const Call& call : plan_.calls) {
      const InputSet inputs = plan_.load(call);
      expected_.push_back(runner.attempt(call, inputs.tensors, stop_));
      judge.add(call, inputs.name, expected_.back(), expected_.back());
    }
    verdict_ = judge.verdict();
  }

  OutputJudge newJudge() const { return {first_.model, plan_.scope, tolerance_, true}; }

  /// A later stage, which another tool may have given another order of subgraphs.
  Side sideOf(const Model& model) const { return compare::alignedSide(first_, {model, first_.run}); }

  /// Only scheduling puts a stage on a device, so that a device's own error is not blamed on an earlier pass.
  Side onHost(const Model& model) const {
    Side side = sideOf(model);
    if (!usesHostMemory(side.run.backend)) side.run = {.entry = side.run.entry, .threads = side.run.threads};
    return side;
  }

  Side sideAsItIs(const Model& model) const { return hasLowering(model) ? sideOf(model) : onHost(model); }

  void cacheFirstCall(ModuleId entry) try {
    std::vector<Tensor> inputs = plan_.load(plan_.only(entry).calls.front()).tensors;
    RunOptions options = first_.run;
    options.entry = entry;
    const ValueCache cache(first_.model, inputs, options, stop_);
    cached_.push_back({entry, std::move(inputs), cache, cache.outputs(), cache.logits()});
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    // Another signature may need the state that the first leaves. The calls in their order will tell.
    if (entry == first_.run.entry) throw;
  }

  Verdict runAsItIs(const Model& model) const {
    const Side side = sideAsItIs(model);
    OutputJudge judge = newJudge();
    noteUnmatched(first_, side, plan_, {"the model as opened", "this stage"}, judge);
    try {
      MatchedRunner runner(first_, side, plan_.calls.size());
      for (std::size_t i = 0; i < plan_.calls.size() && !judge.differingEntry(); ++i) {
        const Call& call = plan_.calls[i];
        const InputSet inputs = plan_.load(call);
        judge.add(call, inputs.name, expected_[i], runner.attempt(call, inputs.tensors, stop_));
      }
    } catch (const InvalidInput& faults) {
      judge.noteDifference(fmt::format("the model no longer runs: {}", faults.what()), first_.run.entry);
    }
    return judge.verdict();
  }

  /// Runs the call anew, and says how its outputs differ.
  std::optional<std::string> refresh(CachedCall& call, const Side& first, const Side& side) const try {
    call.cache = ValueCache(side.model, compare::inputsFor(side, first, call.inputs), side.run, stop_);
    const OutputValues found = compare::inOrderOf(first, side, call.cache.outputs());
    OutputJudge judge = newJudge();
    judge.add({call.entry}, "", {call.expected}, {found});
    if (judge.differingEntry()) return judge.verdict().reason;

    const OutputValues logits = compare::inOrderOf(first, side, call.cache.logits());
    for (std::size_t i = 0; i < found.size(); ++i) {
      const std::string output = describe(first.entry(), first.entry().outputs()[i]);
      if (call.expected[i] && !found[i] && compare::areStagesOfOneModel(first, side))
        return output + " can no longer be computed";
      // A confident classifier answers 1 and 0 even after its logits have moved a long way.
      if (!logits[i] || !call.expectedLogits[i] || logits[i]->shape != call.expectedLogits[i]->shape) continue;
      if (const auto mismatch = runtime::findMismatch(*logits[i], *call.expectedLogits[i], tolerance_))
        return fmt::format("what goes into {} as logits differs: {}", output, *mismatch);
    }
    return std::nullopt;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    return fmt::format("the model no longer runs: {}", error.what());
  }

  std::optional<ValueMismatch> recompute(const Moment& moment, const Model& model,
                                         std::span<const CachedCall> earlier) {
    const Side stage = sideOf(model);
    for (std::size_t i = 0; i < cached_.size(); ++i) {
      const auto sides = compare::sidesAt(first_, stage, cached_[i].entry);
      if (!sides) continue;
      const auto& [first, side] = *sides;
      std::optional<std::string> difference = refresh(cached_[i], first, side);
      if (!difference) continue;
      // Subgraphs share their ids only with those at the same index.
      const ObjectId tensor = side.run.entry == first.run.entry
                                  ? cached_[i].cache.firstDifference(earlier[i].cache, side.entry(), tolerance_)
                                  : ObjectId();
      return ValueMismatch{moment, {side.run.entry, tensor}, tensor ? describe(side.entry(), tensor) : "", *difference};
    }
    return std::nullopt;
  }

  /// An earlier rewrite of the pass may be the first to show: one that was taken along, or the last of several changes
  /// that were each too small to count.
  ValueMismatch blameWithin(ValueMismatch found, std::span<const CachedCall> atStart) {
    const std::size_t stage = found.moment.stage;
    std::size_t good = 0;
    for (std::size_t probe = found.moment.rewrite - 1; probe > good; probe = (good + found.moment.rewrite) / 2) {
      const Model model = timeline_.modelAt(stage, probe);
      if (std::optional<ValueMismatch> earlier = recompute({stage, probe}, model, atStart)) {
        found = *std::move(earlier);
      } else if (const Verdict verdict = runAsItIs(model); verdict.isDifferent()) {
        found = {{stage, probe}, {}, {}, verdict.reason};
      } else {
        good = probe;
      }
    }
    if (!found.tensorName.empty()) return found;
    return recompute(found.moment, timeline_.modelAt(stage, found.moment.rewrite), atStart).value_or(found);
  }

  const Timeline& timeline_;
  Side first_;
  CallPlan plan_;
  runtime::Tolerance tolerance_;
  std::stop_token stop_;
  std::vector<CachedCall> cached_;
  std::vector<CallResult> expected_;  ///< For each call of the plan.
  Verdict verdict_;
};

}  // namespace

ValueCheck checkValues(const Timeline& timeline, std::span<const Tensor> inputs, RunOptions options, Scope scope,
                       const runtime::Tolerance& tolerance, const std::stop_token& stop) {
  options.repeat = 1;
  scope.entry = options.entry = firstEntryOf(timeline.stages[0].model, scope.sequence, options.entry);
  // Inputs of other than the stored static shapes fit only once the first pass has put those in place.
  const std::size_t start = timeline.stages.size() > 1 && scope.sequence.prompt.empty() &&
                                    !takes(timeline.stages[0].model[options.entry], inputs)
                                ? 1
                                : 0;
  const Model& first = timeline.stages[start].model;
  const bool fixesShapes = start > 0 || std::ranges::any_of(timeline.stages, [](const Stage& stage) {
                             return stage.pass == "shape-specialisation" && !stage.journal.rewrites.empty();
                           });
  const std::size_t droppedSets = fixesShapes ? keepSetsShapedLike(inputs, scope, stop) : 0;
  CallPlan plan = planFor(first, scope, {inputs.begin(), inputs.end()});
  if (scope.sequence) plan = planSequence(first, {.entry = options.entry, .threads = options.threads}, plan);
  ValueChecker checker(timeline, {first, options}, std::move(plan), tolerance, stop);
  for (std::size_t index = start + 1; index < timeline.stages.size(); ++index) {
    std::optional<ValueMismatch> mismatch = checker.checkStage(index);
    if (!mismatch) continue;
    if (!checker.differsOnlyByRounding(timeline.stages[index].model)) {
      if (scope.sequence) checker.findDeparture(*mismatch);
      return {{Verdict::Kind::Different, mismatch->message, checker.verdict().coverage}, mismatch};
    }
    checker.restartFrom(timeline.stages[index]);
  }
  Verdict verdict = checker.verdict();
  if (droppedSets > 0) {
    verdict.coverage.notes.push_back(fmt::format(
        "the pipeline fixes the shapes of the first inputs, which leaves out {}", counted(droppedSets, "other set")));
  }
  return {verdict};
}

}  // namespace passlens::engine
