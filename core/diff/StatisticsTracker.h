#pragma once

#include <mutex>

#include "core/ir/Statistics.h"

namespace passlens {

/// Gives what statisticsOf() and operatorCounts() give, but remembers the last model, and looks only at the entities
/// in which the next one differs. That is much quicker for stages that lie close together. Any thread may use it.
class StatisticsTracker {
public:
  StatisticsTracker();
  ~StatisticsTracker();

  ModelStatistics statisticsOf(const Model& model);
  std::map<std::string, std::size_t> operatorCounts(const Model& model, ModuleId module);

private:
  class ModuleTracker;

  void moveTo(const Model& model);

  std::mutex mutex_;
  std::vector<ModuleTracker> modules_;
  std::uint64_t weightBytes_ = 0;
};

}  // namespace passlens
