#pragma once

#include "core/diff/StageDiff.h"
#include "engine/timeline/Stepping.h"

namespace passlens::views {

/// A place on the timeline.
struct Step {
  std::size_t stage = 0;
  std::size_t rewrite = 0;  ///< Counts from 1; 0 stands for the whole pass.

  bool operator==(const Step&) const = default;
};

/// What a stage was before its step, or at the pinned base, and how it differs.
struct StepDiff {
  Model before;
  StageDiff entities;
};

/// The model at one step: all that the views show. It never changes, so any thread may read it.
struct Snapshot {
  std::shared_ptr<const engine::Timeline> timeline;
  Step step;
  Model model;
  StepDiff diff;
  std::optional<Step> base;  ///< What the diff is against, if not the step before.

  const engine::Stage& stage() const { return timeline->stages[step.stage]; }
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

Snapshot takeSnapshot(std::shared_ptr<const engine::Timeline> timeline, Step step, std::optional<Step> base = {});

/// Whether both have the same model and diff. The model as opened is the same on every timeline.
bool showSameModel(const Snapshot& a, const Snapshot& b);

bool isIdle(const engine::Stage& stage);

engine::Moment momentAt(const engine::Timeline& timeline, Step step);
/// The end of a pass that failed is the whole pass, which has the diagnostics.
Step stepAt(const engine::Timeline& timeline, const engine::Moment& moment);
/// The same run of the same pass on another timeline, or else the nearest before it. The end stays the end.
Step correspondingStep(const engine::Timeline& from, const engine::Timeline& to, Step step);

// These skip idle passes. Each gives `from` again if there is no such step.
Step nextPass(const engine::Timeline& timeline, Step from);
Step previousPass(const engine::Timeline& timeline, Step from);
Step nextRewrite(const engine::Timeline& timeline, Step from);
Step previousRewrite(const engine::Timeline& timeline, Step from);

}  // namespace passlens::views
