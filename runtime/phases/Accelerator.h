// How the executor drives a back end whose tensors lie in a device's memory.
#pragma once

#include <map>

#include "runtime/phases/Phase.h"

namespace passlens::runtime {

/// One instruction of a recording.
struct DeviceStep {
  /// The host's side of a Permute, dense: to fill before each run, or to read after it.
  std::span<std::byte> staged;

  /// Only an observed recording has this, after each run. Its times count from the first step.
  StepOutcome outcome;

  std::shared_ptr<const Kernel> groupKernel;  ///< Describes the fused group that it runs in, if any.
  std::string departure;                      ///< How it differs from the plan, if it does.
};

/// Consecutive instructions, ready for the device.
class Recording {
public:
  virtual ~Recording() = default;

  /// Throws Cancelled.
  virtual void run(const std::stop_token& stop) = 0;

  std::vector<DeviceStep> steps;
};

/// A module's arena and constants on the device.
class DeviceModule {
public:
  using Wanted = std::function<bool(ObjectId)>;

  virtual ~DeviceModule() = default;

  /// Each instruction is the back end's own, or a Permute with a side on the device. With `wanted`, the recording is
  /// observed: it times each instruction and reads back the results that are wanted.
  virtual std::unique_ptr<Recording> record(std::span<const InstrId> instrs, const Wanted& wanted,
                                            const std::stop_token& stop) = 0;
};

/// The base of back ends with memory of their own. Each of their phases is one recording.
class Accelerator : public Backend {
public:
  std::unique_ptr<CompiledPhase> compile(const Phase& phase) final;

protected:
  /// Called once for each module, with the id under which this back end has its arena. The module outlives the result.
  virtual std::unique_ptr<DeviceModule> load(const Module& module, BackendId self) = 0;

private:
  std::map<ModuleId, std::unique_ptr<DeviceModule>> loaded_;
};

}  // namespace passlens::runtime
