#include "views/Snapshot.h"

#include <fmt/core.h>

#include "core/ir/Queries.h"

namespace passlens::views {
namespace {

std::size_t rewritesOf(const engine::Timeline& timeline, std::size_t stage) {
  return timeline.stages[stage].journal.rewrites.size();
}

std::size_t rewritesDone(const engine::Timeline& timeline, Step step) {
  return step.rewrite ? step.rewrite : rewritesOf(timeline, step.stage);
}

std::string titleOf(const engine::Timeline& timeline, Step step) {
  if (step.stage == 0) return "as opened";
  const std::string& pass = timeline.stages[step.stage].pass;
  return step.rewrite ? fmt::format("{}, rewrite {} of {}", pass, step.rewrite, rewritesOf(timeline, step.stage))
                      : pass;
}

Model modelAt(const engine::Timeline& timeline, Step step) {
  return step.rewrite ? timeline.modelAt(step.stage, step.rewrite) : timeline.stages[step.stage].model;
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

Snapshot takeSnapshot(std::shared_ptr<const engine::Timeline> timeline, Step step, std::optional<Step> base) {
  Snapshot snapshot{.timeline = std::move(timeline), .step = step, .base = base};
  const engine::Timeline& steps = *snapshot.timeline;
  snapshot.model = modelAt(steps, step);
  if (!snapshot.hasDiff()) return snapshot;
  if (step.rewrite && !base) {
    snapshot.diff.before = snapshot.model;
    snapshot.rewrite()->undo(snapshot.diff.before);
  } else {
    snapshot.diff.before = modelAt(steps, base.value_or(Step{step.stage - 1}));
  }
  snapshot.diff.entities = diffStages(snapshot.diff.before, snapshot.model);
  return snapshot;
}

bool showSameModel(const Snapshot& a, const Snapshot& b) {
  return a.step == b.step && a.base == b.base &&
         (a.hasDiff() ? a.timeline == b.timeline : a.model.sharesOriginWith(b.model));
}

bool isIdle(const engine::Stage& stage) {
  return !stage.pass.empty() && stage.journal.rewrites.empty() && stage.failure.empty();
}

engine::Moment momentAt(const engine::Timeline& timeline, Step step) {
  return {step.stage, rewritesDone(timeline, step)};
}

Step stepAt(const engine::Timeline& timeline, const engine::Moment& moment) {
  const bool isFailure =
      !timeline.stages[moment.stage].failure.empty() && moment.rewrites == rewritesOf(timeline, moment.stage);
  return {moment.stage, isFailure ? 0 : moment.rewrites};
}

Step correspondingStep(const engine::Timeline& from, const engine::Timeline& to, Step step) {
  if (step.stage == 0 || step.stage >= from.stages.size()) return step;
  if (step == Step{from.stages.size() - 1}) return {to.stages.size() - 1};
  for (std::size_t stage = step.stage; stage > 0; --stage) {
    const std::string name = engine::momentText(from, {stage});
    for (std::size_t other = 1; other < to.stages.size(); ++other) {
      if (engine::momentText(to, {other}) == name) return {other, stage == step.stage ? step.rewrite : 0};
    }
  }
  return {};
}

Step nextPass(const engine::Timeline& timeline, Step from) {
  if (from.rewrite) return {from.stage};
  for (std::size_t stage = from.stage + 1; stage < timeline.stages.size(); ++stage) {
    if (!isIdle(timeline.stages[stage])) return {stage};
  }
  return from;
}

Step previousPass(const engine::Timeline& timeline, Step from) {
  for (std::size_t stage = from.stage; stage-- > 0;) {
    if (!isIdle(timeline.stages[stage])) return {stage};
  }
  return from;
}

Step nextRewrite(const engine::Timeline& timeline, Step from) {
  if (rewritesDone(timeline, from) < rewritesOf(timeline, from.stage)) return {from.stage, from.rewrite + 1};
  for (std::size_t stage = from.stage + 1; stage < timeline.stages.size(); ++stage) {
    if (rewritesOf(timeline, stage) > 0) return {stage, 1};
  }
  return from;
}

Step previousRewrite(const engine::Timeline& timeline, Step from) {
  if (rewritesDone(timeline, from) > 1) return {from.stage, rewritesDone(timeline, from) - 1};
  const std::size_t stage = previousPass(timeline, from).stage;
  return {stage, rewritesOf(timeline, stage)};
}

}  // namespace passlens::views
