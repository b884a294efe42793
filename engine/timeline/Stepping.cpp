#include "engine/timeline/Stepping.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/UserText.h"
#include "passes/pipelines/Registry.h"

namespace passlens::engine {
namespace {

/// Sorts moments by time. A whole pass ties with its last rewrite.
std::pair<std::size_t, std::size_t> orderOf(const Timeline& timeline, const Moment& moment) {
  return {moment.stage, rewritesDone(timeline, moment)};
}

bool lists(const std::vector<EntityRef>& sorted, EntityRef entity) {
  return std::binary_search(sorted.begin(), sorted.end(), entity);
}

/// An instruction also changes when an op of its tree does.
bool changes(const Rewrite& rewrite, const Module& after, EntityRef entity) {
  if (lists(rewrite.changed, entity)) return true;
  return entity.kind == EntityKind::Instr && std::ranges::any_of(rewrite.changed, [&](EntityRef changed) {
           return changed.kind == EntityKind::Op && parent(after, changed) == entity.as<Instr>();
         });
}

const Origins& originsOf(const Module& module, EntityRef entity) {
  static const Origins kNone;
  if (const Instr* instr = module.find(entity.as<Instr>())) return instr->origins;
  if (const Object* object = module.find(entity.as<Object>())) return object->origins;
  const Bag* bag = module.find(entity.as<Bag>());
  return bag ? bag->origins : kNone;
}

/// The entity on the other side of a rewrite that shares an origin with one that is only on this side.
EntityRef counterpart(EntityRef entity, const Module& here, const Module& there, const Rewrite& rewrite) {
  if (rewrite.replacesModel()) return {};  // Its two sides count origins in different files.
  for (const std::vector<EntityRef>* list : {&rewrite.added, &rewrite.removed, &rewrite.changed}) {
    for (const EntityRef other : *list) {
      if (other.kind != entity.kind || !there.contains(other)) continue;
      const Origins& origins = originsOf(there, other);
      if (std::ranges::find_first_of(origins, originsOf(here, entity)) != origins.end()) return other;
    }
  }
  return {};
}

/// Calls visit(moment, rewrite, before, after) for the rewrites after `from`, until it returns true.
template <class Visit>
void replay(const Timeline& timeline, const Moment& from, std::size_t stage, Visit visit) {
  const std::vector<Rewrite>& rewrites = timeline.stages[stage].journal.rewrites;
  const std::size_t first = stage == from.stage ? rewritesDone(timeline, from) : 0;
  if (first >= rewrites.size()) return;
  Model before = timeline.modelAt(stage, first);
  Model after = before;
  for (std::size_t i = first; i < rewrites.size(); ++i) {
    rewrites[i].redo(after);
    const ModuleId module = rewrites[i].anchor.module;
    if (visit(Moment{stage, i + 1}, rewrites[i], before[module], after[module])) return;
    rewrites[i].redo(before);
  }
}

std::optional<std::string> whyHit(const Breakpoint& breakpoint, const Moment& moment, const Rewrite& rewrite,
                                  const Module& before, const Module& after) {
  if (breakpoint.kind == Breakpoint::Kind::Pass && breakpoint.name == rewrite.pass && moment.rewrite == 1)
    return rewrite.reason;
  if (breakpoint.kind == Breakpoint::Kind::Entity && breakpoint.entity.module == after.id()) {
    const EntityRef entity = breakpoint.entity.entity;
    if (before.contains(entity) != after.contains(entity) || changes(rewrite, after, entity)) return rewrite.reason;
  }
  if (breakpoint.kind != Breakpoint::Kind::Operator) return std::nullopt;
  for (const std::vector<EntityRef>* list : {&rewrite.added, &rewrite.removed, &rewrite.changed}) {
    const Module& module = list == &rewrite.removed ? before : after;
    for (const EntityRef entity : *list) {
      if (const InstrId instr = parent(module, entity); instr && instrName(module, instr) == breakpoint.name)
        return rewrite.reason;
    }
  }
  return std::nullopt;
}

}  // namespace

passes::RewriteKey keyOf(const Rewrite& rewrite) {
  const EntityRef anchor = rewrite.anchor.entity;
  return {rewrite.pass, rewrite.anchor.module, anchor.kind,
          rewrite.anchorOrigins.empty() ? Origins{-1, static_cast<std::int32_t>(anchor.value)} : rewrite.anchorOrigins};
}

void cutAt(Timeline& timeline, const Moment& moment) {
  Stage& stage = timeline.stages.at(moment.stage);
  const bool whole = rewritesDone(timeline, moment) == stage.journal.rewrites.size();
  if (!whole || stage.failure.empty()) timeline.error = nullptr;
  if (!whole) {
    stage.model = timeline.modelAt(moment.stage, moment.rewrite);
    stage.journal.rewrites.resize(moment.rewrite);
    std::erase_if(stage.journal.declines, [&](const Decline& decline) { return !stage.model.contains(decline.where); });
    stage.diagnostics.clear();
    stage.failure.clear();
  }
  timeline.stages.resize(moment.stage + 1);
}

Location findEntity(const Model& model, std::string_view name, EntityKind kind) {
  return passes::soleEntity(passes::entitiesNamed(model, name, kind), name);
}

Location findEntity(const Timeline& timeline, std::string_view name) {
  std::vector<Location> found;
  for (std::size_t stage = 0; stage < timeline.stages.size() && found.empty(); ++stage) {
    found = passes::entitiesNamed(timeline.stages[stage].model, name, EntityKind::None);
  }
  return passes::soleEntity(found, name);
}

Breakpoint parseBreakpoint(const Timeline& timeline, std::string_view text) {
  using Kind = Breakpoint::Kind;
  const std::string name(text.substr(std::min(text.find(':'), text.size() - 1) + 1));
  if (text == "fault" || text == "mismatch") return {text == "fault" ? Kind::Fault : Kind::Mismatch};
  if (text.starts_with("entity:")) return {Kind::Entity, name, findEntity(timeline, name)};
  if (text.starts_with("pass:")) {
    passes::passNamed(name);
    return {Kind::Pass, name};
  }
  if (!text.starts_with("operator:"))
    invalid("{} is no breakpoint; write pass:NAME, entity:NAME, operator:NAME, fault or mismatch", quote(text));
  const auto known = std::ranges::find(allOperators(), name, &OperatorInfo::fileName);
  return {Kind::Operator, known == allOperators().end() ? name : std::string(known->name)};
}

std::optional<Break> nextBreak(const Timeline& timeline, const Moment& from, std::span<const Breakpoint> breakpoints,
                               const std::optional<Moment>& mismatch) {
  const auto isSet = [&](Breakpoint::Kind kind) {
    return std::ranges::count(breakpoints, kind, &Breakpoint::kind) > 0;
  };
  std::optional<Break> hit;
  for (std::size_t index = from.stage; index < timeline.stages.size() && !hit; ++index) {
    replay(timeline, from, index,
           [&](const Moment& moment, const Rewrite& rewrite, const Module& before, const Module& after) {
             if (moment == mismatch && isSet(Breakpoint::Kind::Mismatch)) hit = {moment, "the outputs moved"};
             for (const Breakpoint& breakpoint : breakpoints) {
               if (const auto why = hit ? std::nullopt : whyHit(breakpoint, moment, rewrite, before, after))
                 hit = {moment, *why};
             }
             return hit.has_value();
           });
    const Stage& stage = timeline.stages[index];
    const Moment end{index, stage.journal.rewrites.size()};
    if (hit || orderOf(timeline, end) <= orderOf(timeline, from)) continue;
    if (!stage.failure.empty() && isSet(Breakpoint::Kind::Fault)) return Break{end, stage.failure};
    if (end.rewrite == 0 && std::ranges::count(breakpoints, Breakpoint{Breakpoint::Kind::Pass, stage.pass}))
      return Break{end, "the pass found nothing to do"};
  }
  return hit;
}

std::vector<HistoryEvent> historyOf(const Timeline& timeline, const Location& where) {
  const EntityRef entity = where.entity;
  std::vector<HistoryEvent> events;
  for (std::size_t index = 1; index < timeline.stages.size(); ++index) {
    const Stage& stage = timeline.stages[index];
    if (where.module.value >= stage.model.modules().size()) continue;
    const Module& end = stage.model[where.module];
    for (std::size_t i = 0; i < stage.journal.rewrites.size(); ++i) {
      const Rewrite& rewrite = stage.journal.rewrites[i];
      if (rewrite.anchor.module != where.module) continue;
      const Moment moment{index, i + 1};
      const bool added = lists(rewrite.added, entity);
      if (added || lists(rewrite.removed, entity)) {
        const Model before = timeline.modelAt(index, i);
        const Model after = timeline.modelAt(index, i + 1);
        const Module& there = (added ? before : after)[where.module];
        const EntityRef other = counterpart(entity, (added ? after : before)[where.module], there, rewrite);
        std::string what = added ? "added" : "removed";
        if (other) what += fmt::format(", {} {} {}", added ? "from" : "into", label(other), displayName(there, other));
        events.push_back({moment, std::move(what), rewrite.reason});
      } else if (changes(rewrite, end, entity)) {
        events.push_back({moment, "changed", rewrite.reason});
      }
    }
    for (const Decline& decline : stage.journal.declines) {
      if (decline.where == where) events.push_back({{index, 0}, "declined", decline.reason});
    }
  }
  return events;
}

Location follow(const Timeline& timeline, Location entity, const Moment& from, const Moment& to) {
  const bool forwards = orderOf(timeline, from) < orderOf(timeline, to);
  const Moment& early = forwards ? from : to;
  const Moment& late = forwards ? to : from;
  for (std::size_t step = 0; step <= late.stage - early.stage; ++step) {
    const std::size_t stage = forwards ? early.stage + step : late.stage - step;
    const std::vector<Rewrite>& rewrites = timeline.stages[stage].journal.rewrites;
    const std::size_t begin = stage == early.stage ? rewritesDone(timeline, early) : 0;
    const std::size_t end = stage == late.stage ? rewritesDone(timeline, late) : rewrites.size();
    for (std::size_t k = 0; begin + k < end && entity.entity; ++k) {
      const std::size_t i = forwards ? begin + k : end - 1 - k;
      const Rewrite& rewrite = rewrites[i];
      if (rewrite.anchor.module != entity.module || !lists(forwards ? rewrite.removed : rewrite.added, entity.entity))
        continue;
      const Model here = timeline.modelAt(stage, forwards ? i : i + 1);
      const Model there = timeline.modelAt(stage, forwards ? i + 1 : i);
      entity.entity = counterpart(entity.entity, here[entity.module], there[entity.module], rewrite);
    }
  }
  return entity;
}

}  // namespace passlens::engine
