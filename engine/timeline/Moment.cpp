#include "engine/timeline/Moment.h"

#include <algorithm>

#include <fmt/core.h>

namespace passlens::engine {

std::string momentText(const Timeline& timeline, const Moment& moment) {
  std::string text = timeline.stages.at(moment.stage).pass;
  const auto run = std::ranges::count(std::span(timeline.stages).first(moment.stage + 1), text, &Stage::pass);
  if (run > 1) text += fmt::format(":{}", run);
  return moment.rewrite ? fmt::format("{}@{}", text, moment.rewrite) : text;
}

const Rewrite& rewriteAt(const Timeline& timeline, const Moment& moment) {
  return timeline.stages.at(moment.stage).journal.rewrites.at(moment.rewrite - 1);
}

std::size_t rewritesOf(const Timeline& timeline, std::size_t stage) {
  return timeline.stages.at(stage).journal.rewrites.size();
}

std::size_t rewritesDone(const Timeline& timeline, const Moment& moment) {
  return moment.rewrite ? moment.rewrite : rewritesOf(timeline, moment.stage);
}

Model modelAt(const Timeline& timeline, const Moment& moment) {
  return moment.rewrite ? timeline.modelAt(moment.stage, moment.rewrite) : timeline.stages[moment.stage].model;
}

bool isIdle(const Stage& stage) {
  return !stage.pass.empty() && stage.journal.rewrites.empty() && stage.failure.empty();
}

Moment clamped(const Timeline& timeline, const Moment& moment) {
  if (moment.stage >= timeline.stages.size()) return {timeline.stages.size() - 1};
  return {moment.stage, std::min(moment.rewrite, rewritesOf(timeline, moment.stage))};
}

Moment widenedAtFailure(const Timeline& timeline, const Moment& moment) {
  const bool isFailure =
      !timeline.stages[moment.stage].failure.empty() && moment.rewrite == rewritesOf(timeline, moment.stage);
  return isFailure ? Moment{moment.stage} : moment;
}

Moment correspondingMoment(const Timeline& from, const Timeline& to, Moment moment) {
  if (moment.stage == 0 || moment.stage >= from.stages.size()) return moment;
  if (moment == Moment{from.stages.size() - 1}) return {to.stages.size() - 1};
  for (std::size_t stage = moment.stage; stage > 0; --stage) {
    const std::string name = momentText(from, {stage});
    for (std::size_t other = 1; other < to.stages.size(); ++other) {
      if (momentText(to, {other}) == name) return {other, stage == moment.stage ? moment.rewrite : 0};
    }
  }
  return {};
}

Moment nextPass(const Timeline& timeline, Moment from) {
  if (from.rewrite) return {from.stage};
  for (std::size_t stage = from.stage + 1; stage < timeline.stages.size(); ++stage) {
    if (!isIdle(timeline.stages[stage])) return {stage};
  }
  return from;
}

Moment previousPass(const Timeline& timeline, Moment from) {
  for (std::size_t stage = from.stage; stage-- > 0;) {
    if (!isIdle(timeline.stages[stage])) return {stage};
  }
  return from;
}

Moment nextRewrite(const Timeline& timeline, Moment from) {
  if (rewritesDone(timeline, from) < rewritesOf(timeline, from.stage)) return {from.stage, from.rewrite + 1};
  for (std::size_t stage = from.stage + 1; stage < timeline.stages.size(); ++stage) {
    if (rewritesOf(timeline, stage) > 0) return {stage, 1};
  }
  return from;
}

Moment previousRewrite(const Timeline& timeline, Moment from) {
  if (rewritesDone(timeline, from) > 1) return {from.stage, rewritesDone(timeline, from) - 1};
  const std::size_t stage = previousPass(timeline, from).stage;
  return {stage, rewritesOf(timeline, stage)};
}

}  // namespace passlens::engine
