#include "runtime/phases/Accelerator.h"

#include <algorithm>
#include <set>

#include "core/ir/Casting.h"

namespace passlens::runtime {
namespace {

template <class Work>
double secondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// A phase that a device runs from one recording. The host's side of each upload is copied before that runs, and
/// that of each download after it.
class DevicePhase final : public CompiledPhase {
public:
  DevicePhase(Phase phase, Backend& backend, DeviceModule& device)
      : phase_(std::move(phase)), device_(device), kernels_(phase_.instrs.size()) {
    std::set<BagId> downloaded;
    for (std::size_t step = 0; step < phase_.instrs.size(); ++step) {
      const InstrId instr = phase_.instrs[step];
      phase_.naming(instr, [&] {
        if (isa<Eval>(module_[instr])) kernels_[step] = backend.prepare(phase_.acceptedCall(instr, backend).second);
        const Object* source = hostSideOf(instr, &Copy::from);
        const Object* target = hostSideOf(instr, &Copy::into);
        if (source && (target || downloaded.contains(source->bag)))
          unsupported("it is not lowered: it needs a phase of its own, after that of {}", nameOf(phase_.backend));
        if (source) uploads_.push_back({step, source});
        if (target) downloads_.push_back({step, target});
        if (target) downloaded.insert(target->bag);
      });
    }
    plain_ = device_.record(phase_.instrs, {}, phase_.host.stop);
    for (std::size_t step = 0; step < phase_.instrs.size(); ++step) {
      const std::string& how = plain_->steps[step].departure;
      if (!how.empty()) phase_.host.depart({module_.id(), phase_.instrs[step]}, how);
    }
  }

  void run() override {
    if (phase_.host.observer) return runObserved();
    for (const Transfer& upload : uploads_) stage(upload, *plain_);
    plain_->run(phase_.host.stop);
    for (const Transfer& download : downloads_) unstage(download, *plain_);
  }

private:
  /// A Permute, by its position in the phase and its object in host memory.
  struct Transfer {
    std::size_t step;
    const Object* onHost;
  };

  const Object* hostSideOf(InstrId instr, ObjectId Copy::* side) const {
    const auto* copy = safe_cast<Copy>(&module_[instr]);
    if (!copy || module_[instr].backend != kBuiltinBackend) return nullptr;
    const Object& object = module_[copy->*side];
    return isOnDevice(module_[object.bag]) ? nullptr : &object;
  }

  void stage(const Transfer& upload, const Recording& recording) {
    const InstrId instr = phase_.instrs[upload.step];
    const Shape& shape = module_[cast<Copy>(module_[instr]).into].shape;
    phase_.naming(instr, [&] { phase_.memory.readDense(*upload.onHost, shape, recording.steps[upload.step].staged); });
  }

  void unstage(const Transfer& download, const Recording& recording) {
    const Shape& shape = module_[cast<Copy>(module_[phase_.instrs[download.step]]).from].shape;
    phase_.memory.writeDense(*download.onHost, shape, recording.steps[download.step].staged);
  }

  void runObserved() {
    RunHost& host = phase_.host;
    if (!observed_ || recordedAtChange_ != host.watchChanges) {
      observed_.reset();
      observed_ =
          device_.record(phase_.instrs, [&](ObjectId id) { return host.isWatched({module_.id(), id}); }, host.stop);
      recordedAtChange_ = host.watchChanges;
    }
    double delay = host.secondsIntoRun();
    std::vector<double> copying(phase_.instrs.size());
    for (const Transfer& upload : uploads_) copying[upload.step] = secondsOf([&] { stage(upload, *observed_); });
    observed_->run(host.stop);

    // The host's copying counts as part of its Permute, and delays all that follows.
    auto download = downloads_.begin();
    for (std::size_t step = 0; step < copying.size(); ++step) {
      if (download != downloads_.end() && download->step == step)
        copying[step] = secondsOf([&] { unstage(*download++, *observed_); });
      StepOutcome outcome = observed_->steps[step].outcome;
      outcome.start += delay;
      outcome.seconds += copying[step];
      delay += copying[step];
      const Kernel* const ofGroup = plain_->steps[step].groupKernel.get();
      phase_.report(phase_.instrs[step], ofGroup ? ofGroup : kernels_[step].get(), std::move(outcome));
    }
  }

  Phase phase_;
  const Module& module_ = phase_.module;
  DeviceModule& device_;
  std::vector<std::unique_ptr<Kernel>> kernels_;  ///< Only to describe the Evals by. The recording does their work.
  std::vector<Transfer> uploads_, downloads_;
  std::unique_ptr<Recording> plain_, observed_;
  std::uint64_t recordedAtChange_ = 0;
};

}  // namespace

std::unique_ptr<CompiledPhase> Accelerator::compile(const Phase& phase) {
  std::unique_ptr<DeviceModule>& device = loaded_[phase.module.id()];
  if (!device) device = load(phase.module, phase.backend);
  return std::make_unique<DevicePhase>(phase, *this, *device);
}

}  // namespace passlens::runtime
