#include "passes/debugger/ValueCheck.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "passes/debugger/ValueCache.h"
#include "passes/outside/Interfaces.h"

namespace passlens::passes {
namespace {

using Outputs = std::vector<std::optional<Tensor>>;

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

class ValueChecker {
public:
  ValueChecker(const Timeline& timeline, std::size_t start, std::span<const Tensor> inputs, const RunOptions& options,
               const runtime::Tolerance& tolerance, const std::stop_token& stop)
      : timeline_(timeline),
        first_(timeline.stages[start].model[options.entry]),
        inputs_(inputs),
        options_(options),
        tolerance_(tolerance),
        stop_(stop),
        cache_(timeline.stages[start].model, inputs, options, stop),
        expected_(cache_.outputs()),
        expectedLogits_(cache_.logits()) {}

  std::optional<ValueMismatch> checkStage(std::size_t index) {
    const Stage& stage = timeline_.stages[index];
    if (stage.journal.rewrites.empty()) return std::nullopt;
    const ValueCache atStart = cache_;
    // Later operators may amplify a change, so only a much smaller one counts as none.
    const runtime::Tolerance negligible{tolerance_.relative / 10, tolerance_.absolute / 10};
    Model before = timeline_.stages[index - 1].model;
    Model after = before;
    const std::vector<Rewrite>& rewrites = stage.journal.rewrites;
    for (std::size_t done = 0, wholeRuns = 0; done < rewrites.size();) {
      throwIfStopped(stop_);
      const Rewrite& rewrite = rewrites[done++];
      rewrite.redo(after);
      if (cache_.absorbs(rewrite, before, after, negligible)) {
        rewrite.redo(before);
        continue;
      }
      const std::size_t until = std::min(rewrites.size(), done + rewritesToTakeAlong(wholeRuns++));
      while (done < until) rewrites[done++].redo(after);
      if (auto mismatch = recompute({index, done}, after, atStart)) return blameWithin(*std::move(mismatch), atStart);
      before = after;
    }
    const Moment end{index, rewrites.size()};
    const std::optional<std::string> moved = runAsItIs(stage.model);
    return moved ? std::optional(blameWithin({end, {}, {}, *moved}, atStart)) : std::nullopt;
  }

private:
  std::vector<Tensor> inputsFor(const Model& model) const {
    return inputsForStage(first_, model[options_.entry], inputs_);
  }

  std::optional<std::string> compare(const Model& model, const Outputs& found) const {
    if (found.size() != expected_.size()) return "the number of outputs changed";
    const Module& entry = model[options_.entry];
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (!expected_[i]) continue;
      const std::size_t position = outputPosition(first_, entry, i).value();
      const auto mismatch = found[position] ? findRealMismatch(*found[position], *expected_[i], tolerance_)
                                            : "it can no longer be computed";
      if (mismatch) return fmt::format("{} moved: {}", describe(entry, entry.outputs()[position]), *mismatch);
    }
    return std::nullopt;
  }

  /// A confident classifier answers 1 and 0 even after its logits have moved a long way.
  std::optional<std::string> compareLogits(const Model& model) const {
    const Module& entry = model[options_.entry];
    for (std::size_t i = 0; i < expectedLogits_.size(); ++i) {
      const std::size_t position = outputPosition(first_, entry, i).value();
      const std::optional<Tensor>& found = cache_.logits()[position];
      if (!found || !expectedLogits_[i] || found->shape != expectedLogits_[i]->shape) continue;
      if (const auto mismatch = findRealMismatch(*found, *expectedLogits_[i], tolerance_)) {
        return fmt::format("the logits behind {} moved: {}", describe(entry, entry.outputs()[position]), *mismatch);
      }
    }
    return std::nullopt;
  }

  template <class Run>
  static std::optional<std::string> orFailure(Run run) try {
    return run();
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    return fmt::format("the model no longer runs: {}", error.what());
  }

  /// Only scheduling puts a stage on a device, so that a device's own error is not blamed on an earlier pass.
  std::optional<std::string> runAsItIs(const Model& model) const {
    RunOptions options = options_;
    if (!hasLowering(model) && !usesHostMemory(options.backend))
      options = {.entry = options.entry, .threads = options.threads};
    options.skipUnsupported = true;
    return orFailure([&] { return compare(model, runStage(model, inputsFor(model), options, stop_).outputs); });
  }

  std::optional<ValueMismatch> recompute(const Moment& moment, const Model& model, const ValueCache& earlier) {
    ObjectId tensor;
    const std::optional<std::string> moved = orFailure([&] {
      cache_ = ValueCache(model, inputsFor(model), options_, stop_);
      tensor = cache_.firstDifference(earlier, model[options_.entry], tolerance_);
      const std::optional<std::string> inOutputs = compare(model, cache_.outputs());
      return inOutputs ? inOutputs : compareLogits(model);
    });
    if (!moved) return std::nullopt;
    return ValueMismatch{moment, tensor, tensor ? describe(model[options_.entry], tensor) : "", *moved};
  }

  /// An earlier rewrite of the pass may be the first to show: one that was taken along, or the last of several changes
  /// that were each too small to count.
  ValueMismatch blameWithin(ValueMismatch found, const ValueCache& atStart) {
    const std::size_t stage = found.moment.stage;
    std::size_t good = 0;
    for (std::size_t probe = found.moment.rewrites - 1; probe > good; probe = (good + found.moment.rewrites) / 2) {
      const Model model = timeline_.modelAt(stage, probe);
      if (std::optional<ValueMismatch> earlier = recompute({stage, probe}, model, atStart)) {
        found = *std::move(earlier);
      } else if (const std::optional<std::string> moved = runAsItIs(model)) {
        found = {{stage, probe}, {}, {}, *moved};
      } else {
        good = probe;
      }
    }
    if (found.tensor) return found;
    return recompute(found.moment, timeline_.modelAt(stage, found.moment.rewrites), atStart).value_or(found);
  }

  const Timeline& timeline_;
  const Module& first_;
  std::span<const Tensor> inputs_;
  const RunOptions& options_;
  runtime::Tolerance tolerance_;
  std::stop_token stop_;
  ValueCache cache_;
  Outputs expected_;
  Outputs expectedLogits_;
};

}  // namespace

std::optional<ValueMismatch> checkValues(const Timeline& timeline, std::span<const Tensor> inputs, RunOptions options,
                                         const runtime::Tolerance& tolerance, const std::stop_token& stop) {
  options.repeat = 1;
  // Inputs of other than the stored static shapes fit only once the first pass has put those in place.
  const std::size_t start =
      timeline.stages.size() > 1 && !takes(timeline.stages[0].model[options.entry], inputs) ? 1 : 0;
  ValueChecker checker(timeline, start, inputs, options, tolerance, stop);
  for (std::size_t index = start + 1; index < timeline.stages.size(); ++index) {
    if (std::optional<ValueMismatch> mismatch = checker.checkStage(index)) return mismatch;
  }
  return std::nullopt;
}

}  // namespace passlens::passes
