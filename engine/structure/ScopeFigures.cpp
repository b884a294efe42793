#include "engine/structure/ScopeFigures.h"

#include <algorithm>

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

  void addInstr(InstrId instr, int innermost) {
    std::int64_t parameters = 0;
    for (const BagId id : bagsRead(stage_, instr)) {
      const Bag* bag = stage_.find(id);
      if (!bag || !bag->isConstant() || isShapeOrAxes(stage_, id)) continue;
      addCapped(parameters, bag->size);
      constantsRead_.emplace_back(id.value, innermost);
    }
    const std::int64_t macs = macsOf(stage_, instr);
    const std::optional<double> error = errorOf(instr);
    for (int group = innermost; group >= 0; group = parents_[group]) {
      Figures& figures = figures_[group];
      ++figures.operators;
      addCapped(figures.macs, macs);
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
    std::ranges::sort(constantsRead_);
    std::vector<BagId> lastCounted(parents_.size());
    for (const auto& [id, innermost] : constantsRead_) {
      const Bag& bag = stage_[BagId{id}];
      for (int group = innermost; group >= 0 && lastCounted[group].value != id; group = parents_[group]) {
        lastCounted[group].value = id;
        addCapped(figures_[group].parameters, bag.size);
        figures_[group].bytes += bag.data.size();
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
  std::vector<std::pair<std::uint32_t, int>> constantsRead_;  ///< A bag's id, and a group.
};

/// The module as it ran; null if it did not.
const Module* planOf(const Module& stage, const Measurements& measured) {
  const bool hasRun = measured.run && stage.id().value < measured.run->lowered.modules().size();
  return hasRun ? &measured.run->lowered[stage.id()] : nullptr;
}

}  // namespace

std::vector<Figures> figuresByScope(const Module& stage, const ScopeTree& tree, std::span<const int> scopeOf,
                                    const Measurements& measured) {
  std::vector<int> parents(tree.scopes().size());
  std::ranges::transform(tree.scopes(), parents.begin(), &ScopeNode::parent);
  FigureTally tally(stage, std::move(parents), measured);
  for (const InstrId instr : stage.program()) tally.addInstr(instr, scopeOf[instr.value]);
  if (const Module* plan = planOf(stage, measured)) {
    const std::vector<int> scopeInPlan = tree.scopesIn(*plan);
    tally.addTimes([&](InstrId instr) { return scopeInPlan[instr.value]; });
  }
  return std::move(tally).finish();
}

std::vector<Figures> figuresByGroup(const Module& stage, std::size_t groups, const std::function<int(InstrId)>& groupOf,
                                    const Measurements& measured) {
  FigureTally tally(stage, std::vector(groups, -1), measured);
  for (const InstrId instr : stage.program()) tally.addInstr(instr, groupOf(instr));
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
