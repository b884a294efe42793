#include "runtime/cpu/CpuBackend.h"

#include "runtime/cpu/FusedRoutines.h"
#include "runtime/cpu/InstructionSets.h"
#include "runtime/cpu/Tuners.h"

namespace passlens::runtime::cpu {
namespace {

class CpuBackend final : public FusingBackend {
public:
  CpuBackend(const BackendOptions& options, const Microkernels& simd) : simd_(&simd), pool_(options.threads) {}

  std::optional<std::string> decline(const OpCall& call) const override { return reference_->decline(call); }

  std::unique_ptr<Kernel> prepare(const OpCall& call) override {
    std::unique_ptr<Kernel> tuned = decline(call) ? nullptr : TunedKernel::make(call, {*simd_, pool_, weights_});
    return tuned ? std::move(tuned) : reference_->prepare(call);
  }

  std::unique_ptr<FusedKernel> prepareFused(std::vector<FusedCall> calls) override {
    return fuseRoutines(std::move(calls), {*simd_, pool_, weights_});
  }

private:
  const Microkernels* simd_;
  ThreadPool pool_;
  WeightStore weights_;
  std::unique_ptr<Backend> reference_ = makeBackend(BackendKind::Reference);
};

}  // namespace

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options) {
  return makeCpuBackend(options, defaultInstructionSet());
}

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options, const Microkernels& instructionSet) {
  return std::make_unique<CpuBackend>(options, instructionSet);
}

}  // namespace passlens::runtime::cpu
