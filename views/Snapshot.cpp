#include "views/Snapshot.h"

#include <fmt/core.h>

namespace passlens::views {
namespace {

std::size_t rewritesOf(const passes::Timeline& timeline, std::size_t stage) {
  return timeline.stages[stage].journal.rewrites.size();
}

std::size_t rewritesDone(const passes::Timeline& timeline, Step step) {
  return step.rewrite ? step.rewrite : rewritesOf(timeline, step.stage);
}

}  // namespace

std::vector<Diagnostic> Snapshot::diagnostics() const {
  const bool wasVerified = !step.rewrite && !stage().diagnostics.empty();
  std::vector<Diagnostic> list = (wasVerified ? stage() : timeline->stages[0]).diagnostics;
  // A later stage exists only if a pass has repaired the first one's errors.
  std::erase_if(list, [&](const Diagnostic& each) {
    return !wasVerified && (each.severity == Severity::Error || (each.where.entity && !model.contains(each.where)));
  });
  return list;
}

std::string Snapshot::title() const {
  if (step.stage == 0) return "as opened";
  if (!step.rewrite) return stage().pass;
  return fmt::format("{}, rewrite {} of {}", stage().pass, step.rewrite, stage().journal.rewrites.size());
}

const Module* Snapshot::moduleWith(const Location& where) const {
  for (const Model* candidate : {&model, &diff.before}) {
    if (where.entity && candidate->contains(where)) return &(*candidate)[where.module];
  }
  return nullptr;
}

Snapshot takeSnapshot(std::shared_ptr<const passes::Timeline> timeline, Step step) {
  Snapshot snapshot{std::move(timeline), step};
  const passes::Timeline& steps = *snapshot.timeline;
  snapshot.model = step.rewrite ? steps.modelAt(step.stage, step.rewrite) : snapshot.stage().model;
  if (step.stage == 0) return snapshot;
  snapshot.diff.before = step.rewrite ? snapshot.model : steps.stages[step.stage - 1].model;
  if (step.rewrite) snapshot.rewrite()->undo(snapshot.diff.before);
  snapshot.diff.entities = diffStages(snapshot.diff.before, snapshot.model);
  return snapshot;
}

bool showSameModel(const Snapshot& a, const Snapshot& b) {
  return a.step == b.step && (a.step.stage == 0 ? &a.model.info() == &b.model.info() : a.timeline == b.timeline);
}

bool isIdle(const passes::Stage& stage) {
  return !stage.pass.empty() && stage.journal.rewrites.empty() && stage.failure.empty();
}

Step nextPass(const passes::Timeline& timeline, Step from) {
  if (from.rewrite) return {from.stage};
  for (std::size_t stage = from.stage + 1; stage < timeline.stages.size(); ++stage) {
    if (!isIdle(timeline.stages[stage])) return {stage};
  }
  return from;
}

Step previousPass(const passes::Timeline& timeline, Step from) {
  for (std::size_t stage = from.stage; stage-- > 0;) {
    if (!isIdle(timeline.stages[stage])) return {stage};
  }
  return from;
}

Step nextRewrite(const passes::Timeline& timeline, Step from) {
  if (rewritesDone(timeline, from) < rewritesOf(timeline, from.stage)) return {from.stage, from.rewrite + 1};
  for (std::size_t stage = from.stage + 1; stage < timeline.stages.size(); ++stage) {
    if (rewritesOf(timeline, stage) > 0) return {stage, 1};
  }
  return from;
}

Step previousRewrite(const passes::Timeline& timeline, Step from) {
  if (rewritesDone(timeline, from) > 1) return {from.stage, rewritesDone(timeline, from) - 1};
  const std::size_t stage = previousPass(timeline, from).stage;
  return {stage, rewritesOf(timeline, stage)};
}

}  // namespace passlens::views
