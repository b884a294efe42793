#include "engine/structure/ScopeFigures.h"

#include <algorithm>
#include <utility>

#include "core/diff/EditedEntities.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ir/Statistics.h"

namespace passlens::engine {
namespace {

/// A malformed file can claim any size.
void addCapped(std::int64_t& sum, std::int64_t more) { sum += std::clamp<std::int64_t>(more, 0, INT64_MAX - sum); }

bool isShapeOrAxes(const Module& module, BagId id) {
  constexpr std::int64_t kMostExtents = 16;
  const Bag& bag = module[id];
  if ((bag.type != ElementType::Int32 && bag.type != ElementType::Int64) || bag.size > kMostExtents) return false;
  const Object* view = firstObject(module, id);
  return view && !view->isQuantized();
}

InstrCost costOf(const Module& stage, InstrId instr) {
  InstrCost cost{macsOf(stage, instr)};
  for (const BagId id : bagsRead(stage, instr)) {
    const Bag* bag = stage.find(id);
    if (!bag || !bag->isConstant() || isShapeOrAxes(stage, id)) continue;
    // Outside a product, a lone number is an epsilon, an exponent or a scale.
    if (bag->size != 1 || cost.macs > 0) cost.constants.push_back({id, bag->size, bag->data.size()});
  }
  return cost;
}

/// Adds instructions to groups that may lie within each other.
class FigureTally {
public:
  /// `parents` gives each group's parent, or -1.
  FigureTally(const Module& stage, std::vector<int> parents, const Measurements& measured)
      : stage_(stage),
        parents_(std::move(parents)),
        measured_(measured),
        figures_(parents_.size()),
        mostParameters_(parents_.size(), -1) {}

  void addInstr(InstrId instr, const InstrCost& cost, int innermost) {
    std::int64_t parameters = 0;
    for (const InstrCost::Constant& constant : cost.constants) {
      addCapped(parameters, constant.elements);
      constantsRead_.emplace_back(constant, innermost);
    }
    const std::optional<double> error = errorOf(instr);
    for (int group = innermost; group >= 0; group = parents_[group]) {
      Figures& figures = figures_[group];
      ++figures.operators;
      addCapped(figures.macs, cost.macs);
      figures.worstError = std::max(figures.worstError, error);
      if (parameters > mostParameters_[group])
        std::tie(figures.main, mostParameters_[group]) = std::pair(instr, parameters);
    }
  }

  void addTimes(const std::function<int(InstrId)>& groupOf) {
    for (const InstrProfile& entry : measured_.run ? measured_.run->profile : std::span<const InstrProfile>()) {
      if (entry.instr.module != stage_.id()) continue;
      for (int group = groupOf(entry.instr.entity.as<Instr>()); group >= 0; group = parents_[group])
        figures_[group].milliseconds = figures_[group].milliseconds.value_or(0) + entry.milliseconds;
    }
  }

  std::vector<Figures> finish() && {
    std::ranges::sort(constantsRead_, {}, [](const auto& read) { return read.first.bag.value; });
    std::vector<BagId> lastCounted(parents_.size());
    for (const auto& [constant, innermost] : constantsRead_) {
      for (int group = innermost; group >= 0 && lastCounted[group] != constant.bag; group = parents_[group]) {
        lastCounted[group] = constant.bag;
        addCapped(figures_[group].parameters, constant.elements);
        figures_[group].bytes += constant.bytes;
      }
    }
    return std::move(figures_);
  }

private:
  std::optional<double> errorOf(InstrId instr) const {
    if (!measured_.errors) return std::nullopt;
    const auto found = measured_.errors->find({stage_.id(), instr});
    return found == measured_.errors->end() ? std::nullopt : std::optional(found->second);
  }

  const Module& stage_;
  std::vector<int> parents_;
  Measurements measured_;
  std::vector<Figures> figures_;
  std::vector<std::int64_t> mostParameters_;
  std::vector<std::pair<InstrCost::Constant, int>> constantsRead_;  ///< Each with the group of its reader.
};

/// The module as it ran; null if it did not.
const Module* planOf(const Module& stage, const Measurements& measured) {
  const bool hasRun = measured.run && stage.id().value < measured.run->lowered.modules().size();
  return hasRun ? &measured.run->lowered[stage.id()] : nullptr;
}

}  // namespace

std::vector<Figures> figuresByScope(const Module& stage, const ScopeTree& tree, std::span<const int> scopeOf,
                                    const Measurements& measured) {
  return CostTracker().figuresByScope(stage, tree, scopeOf, measured);
}

void CostTracker::moveTo(const Module& stage) {
  // Should a malformed model make this throw, the next call starts afresh.
  const std::optional<Module> before = std::exchange(stage_, {});
  const std::vector<EntityRef> edited = before ? editedEntities(*before, stage) : std::vector<EntityRef>();
  std::vector<bool> touched = before ? instrsTouchedBy(stage, edited) : std::vector(stage.idLimit<Instr>(), true);
  for (const EntityRef entity : edited) {
    if (!stage.find(entity.as<Bag>())) continue;
    for (const EntityRef reader : readers(stage, entity.as<Bag>())) {
      if (const InstrId instr = parent(stage, reader); stage.find(instr)) touched[instr.value] = true;
    }
  }
  costs_.resize(touched.size());
  for (InstrId instr{0}; instr.value < touched.size(); ++instr.value) {
    if (touched[instr.value] && stage.position(instr)) costs_[instr.value] = costOf(stage, instr);
  }
  stage_ = stage;
}

std::vector<Figures> CostTracker::figuresByScope(const Module& stage, const ScopeTree& tree,
                                                 std::span<const int> scopeOf, const Measurements& measured) {
  const std::scoped_lock lock(mutex_);
  moveTo(stage);
  std::vector<int> parents(tree.scopes().size());
  std::ranges::transform(tree.scopes(), parents.begin(), &ScopeNode::parent);
  FigureTally tally(stage, std::move(parents), measured);
  for (const InstrId instr : stage.program()) tally.addInstr(instr, costs_[instr.value], scopeOf[instr.value]);
  if (const Module* plan = planOf(stage, measured)) {
    const std::vector<int> scopeInPlan = tree.scopesIn(*plan);
    tally.addTimes([&](InstrId instr) { return scopeInPlan[instr.value]; });
  }
  return std::move(tally).finish();
}

std::vector<Figures> figuresByGroup(const Module& stage, std::size_t groups, const std::function<int(InstrId)>& groupOf,
                                    const Measurements& measured) {
  FigureTally tally(stage, std::vector(groups, -1), measured);
  for (const InstrId instr : stage.program()) tally.addInstr(instr, costOf(stage, instr), groupOf(instr));
  tally.addTimes(groupOf);
  return std::move(tally).finish();
}

std::vector<std::pair<std::string, Figures>> figuresByKind(const Module& stage, const Measurements& measured) {
  std::map<std::string, int> numbers;
  std::vector<int> kindOf;
  for (const Module* module : {&stage, planOf(stage, measured)}) {
    for (const InstrId instr : module ? module->program() : std::vector<InstrId>()) {
      if (instr.value >= kindOf.size()) kindOf.resize(module->idLimit<Instr>(), -1);
      int& kind = kindOf[instr.value];
      if (kind < 0) kind = numbers.try_emplace(operatorTitle(*module, instr), numbers.size()).first->second;
    }
  }
  const std::vector<Figures> figures =
      figuresByGroup(stage, numbers.size(), [&](InstrId instr) { return kindOf[instr.value]; }, measured);
  std::vector<std::pair<std::string, Figures>> kinds;
  kinds.reserve(numbers.size());
  for (const auto& [name, number] : numbers) kinds.emplace_back(name, figures[number]);
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) {
    return std::tuple(kind.second.milliseconds, kind.second.macs, kind.second.operators);
  });
  return kinds;
}

}  // namespace passlens::engine
