#include "core/support/MemoryTally.h"

#include <mutex>
#include <numeric>
#include <utility>

namespace passlens {
namespace {

thread_local const MemoryTally* currentTally = nullptr;
thread_local MemoryPurpose currentPurpose = MemoryPurpose::Kernels;

}  // namespace

std::string_view nameOf(MemoryPurpose purpose) {
  constexpr std::array<std::string_view, kMemoryPurposes.size()> kNames{"arenas", "tensors", "scratch", "kernels",
                                                                        "device"};
  return kNames[static_cast<std::size_t>(purpose)];
}

std::uint64_t MemoryUse::total() const { return std::reduce(bytes.begin(), bytes.end()); }

struct MemoryTally::Counts {
  std::mutex mutex;  ///< Any thread may drop the last copy of a Buffer.
  MemoryUse now, peak;
};

MemoryTally::MemoryTally() : counts_(std::make_shared<Counts>()) {}

MemoryUse MemoryTally::peak() const {
  const std::scoped_lock lock(counts_->mutex);
  return counts_->peak;
}

MemoryTally::Scope::Scope(const MemoryTally* tally)
    : outerTally_(std::exchange(currentTally, tally)),
      outerPurpose_(std::exchange(currentPurpose, MemoryPurpose::Kernels)) {}

MemoryTally::Scope::Scope(MemoryPurpose purpose)
    : outerTally_(currentTally), outerPurpose_(std::exchange(currentPurpose, purpose)) {}

MemoryTally::Scope::~Scope() {
  currentTally = outerTally_;
  currentPurpose = outerPurpose_;
}

std::shared_ptr<void> MemoryTally::charge(std::uint64_t bytes) {
  if (!currentTally || bytes == 0) return nullptr;
  const std::shared_ptr<Counts>& counts = currentTally->counts_;
  const auto purpose = static_cast<std::size_t>(currentPurpose);
  {
    const std::scoped_lock lock(counts->mutex);
    counts->now.bytes[purpose] += bytes;
    if (counts->now.total() > counts->peak.total()) counts->peak = counts->now;
  }
  return {counts.get(), [counts, purpose, bytes](void*) {
            const std::scoped_lock lock(counts->mutex);
            counts->now.bytes[purpose] -= bytes;
          }};
}

}  // namespace passlens
