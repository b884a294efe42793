#include "passes/lowering/Heft.h"

#include <algorithm>
#include <cmath>

namespace passlens::passes {
namespace {

double transfer(const HeftTask::Need& need, BackendId from, BackendId to) {
  return usesHostMemory(from) == usesHostMemory(to) ? 0 : need.transferSeconds;
}

}  // namespace

std::vector<BackendId> scheduleByHeft(std::span<const HeftTask> tasks) {
  // Until a task's turn comes, its rank holds only the costliest way on through its readers.
  std::vector<std::map<BackendId, double>> ranks(tasks.size());
  for (std::size_t task = tasks.size(); task-- > 0;) {
    for (const auto& [backend, seconds] : tasks[task].seconds) {
      ranks[task][backend] += seconds + (usesHostMemory(backend) ? 0 : tasks[task].outputTransferSeconds);
    }
    for (const HeftTask::Need& need : tasks[task].needs) {
      if (need.producer == HeftTask::Need::kCaller) continue;
      for (const auto& [from, unused] : tasks[need.producer].seconds) {
        double onwards = INFINITY;
        for (const auto& [to, rank] : ranks[task]) onwards = std::min(onwards, rank + transfer(need, from, to));
        ranks[need.producer][from] = std::max(ranks[need.producer][from], onwards);
      }
    }
  }

  std::vector<BackendId> chosen;
  for (const HeftTask& task : tasks) {
    std::map<BackendId, double>& finish = ranks[chosen.size()];
    for (auto& [backend, seconds] : finish) {
      for (const HeftTask::Need& need : task.needs) {
        seconds +=
            transfer(need, need.producer == HeftTask::Need::kCaller ? kBuiltinBackend : chosen[need.producer], backend);
      }
    }
    chosen.push_back(std::ranges::min_element(finish, {}, [](const auto& entry) { return entry.second; })->first);
  }
  return chosen;
}

}  // namespace passlens::passes
