#include "core/diff/StatisticsTracker.h"

#include <algorithm>
#include <utility>

#include "core/diff/EditedEntities.h"
#include "core/ir/Data.h"
#include "core/ir/LifetimeTable.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"

namespace passlens {
namespace {

std::pair<const std::byte*, std::size_t> storedRange(const Bag* bag) {
  if (!bag || bag->data.empty()) return {};
  return {bag->data.data(), bag->data.size()};
}

}  // namespace

class StatisticsTracker::ModuleTracker {
public:
  /// Returns whether any bag holds other data than before.
  bool moveTo(const Module& next) {
    if (module_.entity().isCopyOf(next.entity())) return false;
    const Module before = std::exchange(module_, next);
    const std::vector<EntityRef> edited = editedEntities(before, module_);
    readInstrs(instrsTouchedBy(module_, edited));

    bool hasOtherData = false;
    bool hasOtherSlots = false;
    for (const EntityRef entity : edited) {
      if (const BagId bag = entity.as<Bag>()) {
        const Bag* was = before.find(bag);
        const Bag* now = module_.find(bag);
        hasOtherData |= storedRange(was) != storedRange(now);
        hasOtherSlots |= (was && was->slot) || (now && now->slot);
        lifetimes_.read(module_, bag);
      }
      for (const Module* stage : {&before, &next}) {
        if (const Input* input = stage->find(entity.as<Input>())) lifetimes_.read(module_, input->bag);
        if (const Output* output = stage->find(entity.as<Output>())) lifetimes_.read(module_, output->bag);
      }
    }
    if (hasOtherSlots) statistics_.arenaBytes = arenaBytes(module_);
    sumOverProgram();
    return hasOtherData;
  }

  /// Without the weights, which modules may share.
  const ModelStatistics& statistics() const { return statistics_; }

  std::map<std::string, std::size_t> operatorCounts() const {
    std::map<std::string, std::size_t> counts;
    for (const auto& [name, number] : nameNumbers_) {
      if (countsByName_[number] > 0) counts.emplace(name, countsByName_[number]);
    }
    return counts;
  }

private:
  struct InstrFacts {
    std::int64_t macs = 0;
    std::size_t nameNumber = 0;
  };

  void readInstrs(const std::vector<bool>& chosen) {
    instrs_.resize(chosen.size());
    for (InstrId instr{0}; instr.value < chosen.size(); ++instr.value) {
      if (!chosen[instr.value] || !module_.position(instr)) continue;
      const auto name = nameNumbers_.try_emplace(instrName(module_, instr), nameNumbers_.size()).first;
      instrs_[instr.value] = {macsOf(module_, instr), name->second};
      lifetimes_.read(module_, instr);
    }
  }

  void sumOverProgram() {
    const std::vector<InstrId> program = module_.program();
    statistics_.instrs = program.size();
    statistics_.macs = 0;
    countsByName_.assign(nameNumbers_.size(), 0);
    for (const InstrId instr : program) {
      statistics_.macs += std::min(instrs_[instr.value].macs, INT64_MAX - statistics_.macs);
      ++countsByName_[instrs_[instr.value].nameNumber];
    }
    statistics_.peakBytes = peakLiveBytes(lifetimes_.lifetimes(program));
  }

  Module module_;
  std::vector<InstrFacts> instrs_;  ///< By instruction.
  LifetimeTable lifetimes_;
  std::map<std::string, std::size_t> nameNumbers_;
  std::vector<std::size_t> countsByName_;
  ModelStatistics statistics_;
};

StatisticsTracker::StatisticsTracker() = default;
StatisticsTracker::~StatisticsTracker() = default;

void StatisticsTracker::moveTo(const Model& model) {
  // Should a malformed model make this throw, the next call starts afresh.
  std::vector<ModuleTracker> modules = std::exchange(modules_, {});
  bool hasOtherData = modules.empty() || modules.size() != model.modules().size();
  modules.resize(model.modules().size());
  for (std::size_t index = 0; index < modules.size(); ++index)
    hasOtherData |= modules[index].moveTo(model.modules()[index]);
  if (hasOtherData) weightBytes_ = weightBytes(model);
  modules_ = std::move(modules);
}

ModelStatistics StatisticsTracker::statisticsOf(const Model& model) {
  const std::scoped_lock lock(mutex_);
  moveTo(model);
  ModelStatistics total{.weightBytes = weightBytes_};
  for (const ModuleTracker& module : modules_) {
    const ModelStatistics& part = module.statistics();
    total.instrs += part.instrs;
    total.macs += std::min(part.macs, INT64_MAX - total.macs);
    total.arenaBytes += part.arenaBytes;
    total.peakBytes += part.peakBytes;
  }
  return total;
}

std::map<std::string, std::size_t> StatisticsTracker::operatorCounts(const Model& model, ModuleId module) {
  const std::scoped_lock lock(mutex_);
  moveTo(model);
  return modules_.at(module.value).operatorCounts();
}

}  // namespace passlens
