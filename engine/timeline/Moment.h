// Places on a timeline, and the steps between them.
#pragma once

#include "engine/timeline/Timeline.h"

namespace passlens::engine {

/// Just after a whole pass, or just after one of its rewrites. A pass and its last rewrite leave the same model, but
/// they are different steps: the diff of the pass has all its rewrites.
struct Moment {
  std::size_t stage = 0;
  std::size_t rewrite = 0;  ///< Counts from 1; 0 stands for the whole pass.

  bool operator==(const Moment&) const = default;
};

/// "fuse-padding@3", or "fold-constants:2@1" in a pass's second run. For a whole pass, just its name.
std::string momentText(const Timeline& timeline, const Moment& moment);

/// The rewrite that led to the moment, which must not be a whole pass.
const Rewrite& rewriteAt(const Timeline& timeline, const Moment& moment);

std::size_t rewritesOf(const Timeline& timeline, std::size_t stage);
/// How many of its stage's rewrites have been made by then.
std::size_t rewritesDone(const Timeline& timeline, const Moment& moment);
Model modelAt(const Timeline& timeline, const Moment& moment);
/// Whether the pass neither changed anything nor failed.
bool isIdle(const Stage& stage);

/// The nearest moment that the timeline has. One past its end becomes its last stage.
Moment clamped(const Timeline& timeline, const Moment& moment);
/// The moment itself, except that the last rewrite of a pass that failed becomes the whole pass, which has the
/// diagnostics.
Moment widenedAtFailure(const Timeline& timeline, const Moment& moment);
/// The same run of the same pass on another timeline, or else the nearest before it. The end stays the end.
Moment correspondingMoment(const Timeline& from, const Timeline& to, Moment moment);

// These skip idle passes. Each gives `from` again if there is no such step.
Moment nextPass(const Timeline& timeline, Moment from);
Moment previousPass(const Timeline& timeline, Moment from);
Moment nextRewrite(const Timeline& timeline, Moment from);
Moment previousRewrite(const Timeline& timeline, Moment from);

}  // namespace passlens::engine
