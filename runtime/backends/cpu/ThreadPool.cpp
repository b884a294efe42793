#include "runtime/backends/cpu/ThreadPool.h"

#include <chrono>
#include <system_error>

#include "core/support/MemoryTally.h"

namespace passlens::runtime::cpu {
namespace {

constexpr int kMostThreads = 256;
/// Outlasts the gaps between the operators of one run.
constexpr auto kSpinTime = std::chrono::milliseconds(1);

/// Waits a moment, and now and then gives way to a thread that has no core of its own.
template <class Condition>
bool spinUntil(const Condition& holds) {
  for (int spin = 0; spin < 256; ++spin) {
    if (holds()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(std::clamp(threads, 1, kMostThreads)), scratch_(shares_.size()) {}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
}

void ThreadPool::reserveScratch(int threads, std::size_t bytes) {
  const MemoryTally::Scope counted(MemoryPurpose::Scratch);
  for (int thread = 1; thread < threads; ++thread) {
    if (scratch_[thread].size() < bytes) scratch_[thread] = Buffer(bytes);
  }
}

void ThreadPool::startHelpers(int threads) try {
  while (mayStartHelpers_ && std::ssize(helpers_) + 1 < threads) {
    helpers_.emplace_back(&ThreadPool::help, this, static_cast<int>(helpers_.size()) + 1);
  }
} catch (const std::system_error&) {
  // The system allows no more, so those that there are take over the other shares.
  mayStartHelpers_ = false;
}

void ThreadPool::share(const Job& job, std::int64_t count) {
  startHelpers(job.threads);
  job_ = job;
  for (int thread = 0; thread < job.threads; ++thread) {
    shares_[thread].next.store(count * thread / job.threads, std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / job.threads;
  }
  ++epoch_;
  epoch_.notify_all();
  work(0);
  ++epoch_;
  while (!spinUntil([this] { return joined_ == 0; })) {
  }
}

void ThreadPool::work(int thread) {
  for (int offset = 0; offset < job_.threads; ++offset) {
    Share& share = shares_[(thread + offset) % job_.threads];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const std::int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
      if (index < share.end) job_.invoke(job_.task, index, thread);
    }
  }
}

void ThreadPool::help(int thread) {
  for (std::uint32_t seen = 0; !stopping_;) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!spinUntil([&] { return epoch_ != seen; })) {
      if (std::chrono::steady_clock::now() > deadline) epoch_.wait(seen);
    }
    seen = epoch_;
    if (seen % 2 == 0) continue;
    // The caller closes the job and then reads joined_, so either it waits for us or we see that it has closed.
    ++joined_;
    if (epoch_ == seen && thread < job_.threads) work(thread);
    --joined_;
  }
}

}  // namespace passlens::runtime::cpu
