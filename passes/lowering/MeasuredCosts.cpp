#include "passes/lowering/MeasuredCosts.h"

#include <algorithm>

#include "passes/debugger/StageRun.h"
#include "runtime/vulkan/Timing.h"

namespace passlens::passes {

MeasuredCosts::MeasuredCosts(const PassContext& context, std::span<const BackendKind> backends) {
  const PipelineOptions& options = context.options;
  const Model unscheduled = withoutLowering(context.model());
  const std::vector<Tensor> inputs = randomInputsFor(unscheduled, options);
  for (const BackendKind backend : backends) {
    // Only the last repeat is profiled, so the first warms caches and compiles shaders.
    const RunOptions run{.backend = backend,
                         .entry = options.entry,
                         .threads = options.lowering.device.threads,
                         .repeat = 2,
                         .skipUnsupported = true,
                         .profile = true,
                         .lowering = {.device = options.lowering.device}};
    const RunResult result = runStage(unscheduled, inputs, run, context.stop);
    for (const InstrProfile& row : result.profile) {
      if (result.lowered[row.instr.module][row.instr.entity.as<Instr>()].backend == backend)
        seconds_[{row.instr, backend}] = row.milliseconds / 1e3;
    }
    if (usesHostMemory(backend)) continue;
    constexpr std::uint64_t kLarge = 4 << 20;
    latency_ = runtime::vulkan::timeTransfer(256, options.lowering.device);
    secondsPerByte_ = std::max(0.0, runtime::vulkan::timeTransfer(kLarge, options.lowering.device) - latency_) / kLarge;
  }
}

std::optional<double> MeasuredCosts::secondsOf(const Location& instr, BackendKind backend) const {
  const auto found = seconds_.find({instr, backend});
  return found == seconds_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace passlens::passes
