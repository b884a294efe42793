#include "engine/timeline/Snapshot.h"

#include <fmt/core.h>

#include "core/ir/Queries.h"

namespace passlens::engine {
namespace {

std::string titleOf(const Timeline& timeline, Moment step) {
  if (step.stage == 0) return "as opened";
  const std::string& pass = timeline.stages[step.stage].pass;
  return step.rewrite ? fmt::format("{}, rewrite {} of {}", pass, step.rewrite, rewritesOf(timeline, step.stage))
                      : pass;
}

/// To a neighbouring step it replays one rewrite, where modelAt() replays up to half of the pass.
Model modelFrom(const Snapshot& shown, Moment step) {
  const std::size_t done = rewritesDone(*shown.timeline, shown.step);
  if (step.stage != shown.step.stage || !step.rewrite || (step.rewrite != done + 1 && step.rewrite + 1 != done))
    return modelAt(*shown.timeline, step);
  Model model = shown.model;
  const std::vector<Rewrite>& rewrites = shown.stage().journal.rewrites;
  step.rewrite > done ? rewrites[done].redo(model) : rewrites[done - 1].undo(model);
  return model;
}

}  // namespace

std::vector<Diagnostic> Snapshot::diagnostics() const {
  const bool wasVerified = !step.rewrite && (!stage().diagnostics.empty() || &stage() == &timeline->stages.back());
  std::vector<Diagnostic> list = (wasVerified ? stage() : timeline->stages[0]).diagnostics;
  // A later stage exists only if a pass has repaired the first one's errors.
  std::erase_if(list, [&](const Diagnostic& each) {
    return !wasVerified && (each.severity == Severity::Error || (each.where.entity && !model.contains(each.where)));
  });
  return list;
}

std::string Snapshot::title() const { return titleOf(*timeline, step); }
std::string Snapshot::baseTitle() const { return titleOf(*timeline, base.value()); }

InstrId Snapshot::instrFor(const Location& where) const {
  if (!where.entity || !model.contains(where)) return {};
  const ObjectId object = where.entity.as<Object>();
  return object ? producer(model[where.module], object) : parent(model[where.module], where.entity);
}

const Module* Snapshot::moduleWith(const Location& where) const {
  for (const Model* candidate : {&model, &diff.before}) {
    if (where.entity && candidate->contains(where)) return &(*candidate)[where.module];
  }
  return nullptr;
}

Snapshot takeSnapshot(std::shared_ptr<const Timeline> timeline, Moment step, std::optional<Moment> base,
                      const Snapshot* shown) {
  Snapshot snapshot{.timeline = std::move(timeline), .step = step, .base = base};
  const Timeline& steps = *snapshot.timeline;
  if (shown) snapshot.tracker = shown->tracker;
  snapshot.model = shown && shown->timeline == snapshot.timeline ? modelFrom(*shown, step) : modelAt(steps, step);
  if (!snapshot.hasDiff()) return snapshot;
  if (step.rewrite && !base) {
    snapshot.diff.before = snapshot.model;
    snapshot.rewrite()->undo(snapshot.diff.before);
  } else {
    snapshot.diff.before = modelAt(steps, base.value_or(Moment{step.stage - 1}));
  }
  snapshot.diff.entities = diffStages(snapshot.diff.before, snapshot.model);
  return snapshot;
}

bool showSameModel(const Snapshot& a, const Snapshot& b) {
  return a.step == b.step && a.base == b.base &&
         (a.hasDiff() ? a.timeline == b.timeline : a.model.sharesOriginWith(b.model));
}

}  // namespace passlens::engine
