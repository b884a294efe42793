#include "runtime/backends/cpu/CpuBackend.h"

#include <algorithm>

#include "core/support/Error.h"
#include "runtime/BackendRegistry.h"
#include "runtime/backends/cpu/FusedRoutines.h"
#include "runtime/backends/cpu/InstructionSets.h"
#include "runtime/backends/cpu/MaskedAttention.h"
#include "runtime/backends/cpu/Strides.h"
#include "runtime/backends/cpu/Tuners.h"

namespace passlens::runtime::cpu {
namespace {

class CpuBackend final : public HostBackend {
public:
  CpuBackend(const BackendOptions& options, const Microkernels& simd) : simd_(&simd), pool_(options.threads) {}

  std::optional<std::string> decline(const OpCall& call) const override { return reference_->decline(call); }

  std::unique_ptr<Kernel> prepareOwn(const OpCall& call) override { return tune(call, false); }
  std::unique_ptr<Kernel> prepareOwnForOneRun(const OpCall& call) override { return tune(call, true); }

  bool needsPlainKernel(const OpCall& call) override {
    // A trial makes tables as long as an axis, also for a model that is only opened and may be too large ever to run.
    constexpr std::int64_t kLongestTriedAxis = 1 << 22;
    const auto canBeTried = [](const TensorRef& tensor) {
      const auto isShort = [](std::int64_t extent) { return extent <= kLongestTriedAxis; };
      return !tensor || (tensor.isStatic() && std::ranges::all_of(tensor.shape, isShort));
    };
    if (!std::ranges::all_of(call.inputs, canBeTried) || !std::ranges::all_of(call.outputs, canBeTried))
      return !hasTuner(call.kind);
    return !TunedKernel::make(call, Trial(*simd_).machine());
  }

  const FusionRules* fusionRules() const override { return &stripRules(); }

  std::optional<std::string> declineGroup(const Module& module, std::span<const InstrId> members) override {
    const std::optional<std::vector<FusedCall>> calls = fusedCallsOf(module, members);
    if (!calls) return "a shape is known only at run time";
    if (!fuseRoutines(*calls, Trial(*simd_).machine())) return "a member has no kernel that works row by row";
    return std::nullopt;
  }

  std::unique_ptr<FusedKernel> prepareFused(const std::vector<FusedCall>& calls) override {
    const Machine machine{*simd_, pool_, weights_};
    return skippingMaskedKeys(calls, machine, fuseRoutines(calls, machine));
  }

  PlannedMove prepareMove(const ElementMove& what) override {
    const Shuffle::Move& move = what.move;
    const Layout::Strided dense{0, denseStrides(move.extents)};
    const auto* read = move.from.isDense() ? &dense : std::get_if<Layout::Strided>(&move.from.form);
    const auto* written = move.into.isDense() ? &dense : std::get_if<Layout::Strided>(&move.into.form);
    if (!read || !written || elementCount(move.extents) == 0 || what.elementBytes > 8 || !what.sourceHasSlack)
      return HostBackend::prepareMove(what);
    return [copy = StridedCopy(move.extents, read->strides, written->strides, what.elementBytes),
            machine = Machine{*simd_, alone_, weights_}, from = what.source + read->offset * what.elementBytes,
            to = what.target + written->offset * what.elementBytes] { copy(machine, from, to); };
  }

private:
  std::unique_ptr<Kernel> tune(const OpCall& call, bool runsOnce) {
    if (const std::optional<std::string> reason = decline(call)) throw Unsupported(*reason);
    return TunedKernel::make(call, {*simd_, pool_, weights_, false, runsOnce});
  }

  const Microkernels* simd_;
  ThreadPool pool_;
  ThreadPool alone_{1};  ///< Moves that are large enough for threads stay operators.
  WeightStore weights_;
  std::unique_ptr<Backend> reference_ = makeBackend(referenceBackend());
};

}  // namespace

BackendRegistration registration() {
  return {{"cpu", MemorySpace::Host, 0x1f6fb8},
          [](const BackendOptions& options) { return makeCpuBackend(options); },
          BackendRole::Default,
          {"acl_neon", "ruy", "xnnpack"}};
}

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options) {
  return makeCpuBackend(options, defaultInstructionSet());
}

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options, const Microkernels& instructionSet) {
  return std::make_unique<CpuBackend>(options, instructionSet);
}

}  // namespace passlens::runtime::cpu
