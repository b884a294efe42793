#include "passes/lowering/MeasuredCosts.h"

#include <algorithm>

#include "runtime/Backend.h"

namespace passlens::passes {

MeasuredCosts::MeasuredCosts(const PassContext& context, std::span<const BackendId> backends) {
  const Model unscheduled = withoutLowering(context.model());
  for (const BackendId backend : backends) {
    for (const auto& [instr, seconds] : context.samples->timeInstrs(unscheduled, backend))
      seconds_[{instr, backend}] = seconds;
    if (usesHostMemory(backend)) continue;
    constexpr std::uint64_t kLarge = 4 << 20;
    const std::unique_ptr<runtime::Backend> device = runtime::makeBackend(backend, context.options.lowering.device);
    latency_ = device->transferSeconds(256);
    secondsPerByte_ = std::max(0.0, device->transferSeconds(kLarge) - latency_) / kLarge;
  }
}

std::optional<double> MeasuredCosts::secondsOf(const Location& instr, BackendId backend) const {
  const auto found = seconds_.find({instr, backend});
  return found == seconds_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace passlens::passes
