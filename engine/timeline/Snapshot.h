#pragma once

#include "core/diff/StageDiff.h"
#include "core/diff/StatisticsTracker.h"
#include "engine/timeline/Moment.h"

namespace passlens::engine {

/// What a stage was before its step, or at the pinned base, and how it differs.
struct StepDiff {
  Model before;
  StageDiff entities;
};

/// The model at one step: all that a window shows. It never changes, so any thread may read it.
struct Snapshot {
  std::shared_ptr<const Timeline> timeline;
  Moment step;
  Model model;
  StepDiff diff;
  std::optional<Moment> base;  ///< What the diff is against, if not the step before.
  /// Handed on from step to step, so that each counts only what it changed.
  std::shared_ptr<StatisticsTracker> tracker = std::make_shared<StatisticsTracker>();

  const Stage& stage() const { return timeline->stages[step.stage]; }
  /// Null for a whole pass.
  const Rewrite* rewrite() const { return step.rewrite ? &stage().journal.rewrites[step.rewrite - 1] : nullptr; }
  /// Those of the last stage that was verified, where they still apply.
  std::vector<Diagnostic> diagnostics() const;
  /// "as opened", "fuse-activation", "fuse-activation, rewrite 2 of 5".
  std::string title() const;
  /// Likewise, of the base, which must be set.
  std::string baseTitle() const;
  bool hasDiff() const { return base || step.stage > 0; }
  /// The instruction of this stage that is the entity, holds it or computes it, if there is one.
  InstrId instrFor(const Location& where) const;
  /// The module that holds the entity now or, if the step removed it, did before. Null if neither does.
  const Module* moduleWith(const Location& where) const;
};

using SharedSnapshot = std::shared_ptr<const Snapshot>;

/// Given the snapshot that is on view, a step to its neighbour is quick.
Snapshot takeSnapshot(std::shared_ptr<const Timeline> timeline, Moment step, std::optional<Moment> base = {},
                      const Snapshot* shown = nullptr);

/// Whether both have the same model and diff. The model as opened is the same on every timeline.
bool showSameModel(const Snapshot& a, const Snapshot& b);

}  // namespace passlens::engine
