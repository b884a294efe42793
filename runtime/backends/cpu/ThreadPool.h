#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens::runtime::cpu {

/// Shares loops among threads, for work that often lasts only microseconds. Helpers spin for a while before they
/// sleep, and the caller never waits for one that has not started. One thread at a time may use a pool.
class ThreadPool {
public:
  /// Helpers start when they are first needed.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  /// How many threads are worth waking for work that takes about so many processor cycles.
  int threadsFor(double cycles) const {
    return static_cast<int>(std::clamp<double>(cycles / kCyclesToShare, 1, size()));
  }

  /// Gives each helper among the first `threads` at least so much scratch memory.
  void reserveScratch(int threads, std::size_t bytes);
  /// The caller brings its own. A helper's is always the same, and so never has to come from another core's cache.
  std::byte* scratchOf(int thread, std::byte* callers) const { return thread == 0 ? callers : scratch_[thread].data(); }

  /// Calls task(index, thread) for each index below `count`, with `thread` below `threads`. It must not throw.
  template <class Task>
  void forEach(std::int64_t count, int threads, const Task& task) {
    if (threads == 1 || count == 1) {
      for (std::int64_t index = 0; index < count; ++index) task(index, 0);
      return;
    }
    const auto invoke = [](const void* erased, std::int64_t index, int thread) {
      (*static_cast<const Task*>(erased))(index, thread);
    };
    share({invoke, &task, threads}, count);
  }

  /// Calls task(begin, end) for ranges that cover [0, count).
  template <class Task>
  void forRanges(std::int64_t count, double cyclesEach, const Task& task) {
    const int threads = threadsFor(static_cast<double>(count) * cyclesEach);
    if (threads == 1) return task(0, count);
    const std::int64_t ranges = std::min<std::int64_t>(count, 4 * threads);
    forEach(ranges, threads, [&](std::int64_t i, int) { task(count * i / ranges, count * (i + 1) / ranges); });
  }

private:
  static constexpr double kCyclesToShare = 6000;

  struct Job {
    void (*invoke)(const void* task, std::int64_t index, int thread);
    const void* task;
    int threads;
  };

  /// A thread starts on the same part of every loop, and so finds in its cache what the last operator left there.
  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  void startHelpers(int threads);
  void share(const Job& job, std::int64_t count);
  void work(int thread);
  void help(int thread);

  std::vector<Share> shares_;
  std::vector<Buffer> scratch_;
  Job job_{};
  /// These two are sequentially consistent, as help() needs. The epoch publishes the job and its shares to the helpers,
  /// and leaving the job publishes their results.
  alignas(64) std::atomic<std::uint32_t> epoch_ = 0;  ///< Odd while a job may be joined.
  std::atomic<int> joined_ = 0;
  std::atomic<bool> stopping_ = false;
  bool mayStartHelpers_ = true;
  std::vector<std::jthread> helpers_;
};

}  // namespace passlens::runtime::cpu
