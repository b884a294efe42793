#pragma once

#include "core/diff/StageDiff.h"
#include "passes/debugger/Timeline.h"

namespace passlens::views {

/// A place on the timeline.
struct Step {
  std::size_t stage = 0;
  std::size_t rewrite = 0;  ///< Counts from 1; 0 stands for the whole pass.

  bool operator==(const Step&) const = default;
};

/// What a stage was before its step, and how it differs.
struct StepDiff {
  Model before;
  StageDiff entities;
};

/// The model at one step: all that the views show. It never changes, so any thread may read it.
struct Snapshot {
  std::shared_ptr<const passes::Timeline> timeline;
  Step step;
  Model model;
  StepDiff diff;

  const passes::Stage& stage() const { return timeline->stages[step.stage]; }
  /// Null for a whole pass.
  const Rewrite* rewrite() const { return step.rewrite ? &stage().journal.rewrites[step.rewrite - 1] : nullptr; }
  /// Those of the last stage that was verified, where they still apply.
  std::vector<Diagnostic> diagnostics() const;
  /// "as opened", "fuse-activation", "fuse-activation, rewrite 2 of 5".
  std::string title() const;
  /// The module that holds the entity now or, if the step removed it, did before. Null if neither does.
  const Module* moduleWith(const Location& where) const;
};

using SharedSnapshot = std::shared_ptr<const Snapshot>;

Snapshot takeSnapshot(std::shared_ptr<const passes::Timeline> timeline, Step step);

/// Whether both have the same model and diff. The model as opened is the same on every timeline.
bool showSameModel(const Snapshot& a, const Snapshot& b);

bool isIdle(const passes::Stage& stage);

// These skip idle passes. Each gives `from` again if there is no such step.
Step nextPass(const passes::Timeline& timeline, Step from);
Step previousPass(const passes::Timeline& timeline, Step from);
Step nextRewrite(const passes::Timeline& timeline, Step from);
Step previousRewrite(const passes::Timeline& timeline, Step from);

}  // namespace passlens::views
