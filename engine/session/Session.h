// The one way to run a model, for the window, batch mode and every tool.
#pragma once

#include <functional>
#include <set>
#include <stop_token>

#include "core/ops/OpCall.h"
#include "engine/session/Probes.h"
#include "engine/session/RunOptions.h"
#include "engine/session/RunResult.h"

namespace passlens::runtime {
class Executor;
struct StepEvent;
}  // namespace passlens::runtime

namespace passlens::engine {

struct SessionSettings {
  bool runsOnce = false;          ///< Keep no packed weights, and no state, between runs. This takes less memory.
  bool keepsFusedGroups = false;  ///< Do not watch what a fused group passes on inside, which would split it.
  bool isVerified = false;        ///< The caller knows that the stage has no errors.
};

/// A stage made ready to run: verified, lowered, compiled, and with its weights packed. All that is done once, at the
/// first run, so a later one costs only its inference. The signatures share their state.
///
/// The stage gets the least lowering that lets it run. Passes rely on static extents, so inputs must agree with the
/// stage's; for other sizes, compute the stage anew under pipelineOptionsFor(). If a dynamic input of the options'
/// entry gets a new shape, the stage is lowered anew, and loses its state.
class Session {
public:
  /// Sees each watched tensor that is not constant, as it is computed. The value is valid only during the call. If it
  /// is not marked constant, it is the memory that later instructions read, and may be written to.
  using Observer = std::function<void(const Location& watched, const TensorRef& value)>;

  /// Throws InvalidInput for a model with errors.
  Session(Model stage, RunOptions options, SessionSettings settings = {});
  Session(Session&&) noexcept;
  ~Session();

  /// Replaces the options' list of objects or bags to watch. The stage is compiled again, and loses its state, only if
  /// that takes other probes in the plan.
  void watch(std::vector<Location> tensors);

  /// Throws InvalidInput for inputs that do not fit, Unsupported with a list of all operators that cannot run, and
  /// Cancelled. Outputs that are carried stay where they lie, and are left out.
  OutputValues run(ModuleId entry, std::span<const Tensor> inputs, bool resetsState, const std::stop_token& stop,
                   const Observer& observer = {});

  /// Copies of what the runs so far have left to be carried, by name.
  std::map<std::string, Tensor> carriedValues() const;

  /// Whether it is the session that one would make for these, apart from what measure() takes from its own options.
  bool serves(const Model& stage, const RunOptions& options) const;

  /// Runs the options' entry from a fresh state, and tells all about it. It takes `repeat`, `keepState`, `profile` and
  /// `watch` from `options`. Throws as run() does.
  RunResult measure(std::span<const Tensor> inputs, const RunOptions& options, const std::stop_token& stop = {});

  // These tell of the last run, even one that failed.
  /// The plan, without any probes.
  const Model& lowered() const { return lowered_; }
  /// The watched tensors that needed no run.
  const std::map<Location, Tensor>& watchedConstants() const { return probes_.constants; }
  /// Whether watching made the operators of a fused group run one by one.
  bool splitsFusedGroups() const { return !probes_.departures.empty(); }

private:
  /// What a plan says without being run.
  struct PlanSummary {
    std::vector<Diagnostic> unsupported;
    std::map<BackendId, std::size_t> placement;
    std::uint64_t arenaBytes = 0;
  };

  runtime::Executor& prepare(ModuleId entry, std::span<const Tensor> inputs, const std::stop_token& stop);
  void lower(const passes::PipelineOptions& options, const std::stop_token& stop);
  void placeProbes();
  void show(const runtime::StepEvent& event, const Observer& observer) const;
  OutputValues finishRun(bool givesCarried);
  const PlanSummary& summary();

  Model stage_;
  RunOptions options_;
  SessionSettings settings_;
  std::optional<passes::PipelineOptions> loweredFor_;
  Model lowered_;
  std::optional<PlanSummary> summary_;
  std::set<ModuleId> supported_;  ///< Entries that are known to have no unsupported operator.
  Probes probes_;
  bool probesAreCurrent_ = false;
  std::unique_ptr<runtime::Executor> executor_;
};

/// Session::measure(), in a session that is used only this once.
RunResult runStage(const Model& stage, std::span<const Tensor> inputs, const RunOptions& options = {},
                   const std::stop_token& stop = {});

}  // namespace passlens::engine
