#pragma once

#include "runtime/Executor.h"
#include "runtime/executor/Accelerator.h"
#include "runtime/executor/ModuleMemory.h"

namespace passlens::runtime {

/// Consecutive instructions that a device runs in one submission: its phases, and the Permutes around them.
/// The host's side of each upload is copied before the submission, and that of each download after it.
class DeviceStretch {
public:
  /// Gets an instruction's position in the stretch, and its step with times from the start of the stretch.
  using Report = std::function<void(std::size_t, DeviceStep)>;

  /// The back end whose device the instruction needs, if any.
  static std::optional<BackendKind> deviceOf(const Module& module, InstrId instr);

  DeviceStretch(const Module& module, ModuleMemory& memory, DeviceModule& device)
      : module_(module), memory_(memory), device_(device) {}

  /// False, with nothing added, if it uploads what this stretch downloads.
  bool append(InstrId instr);
  std::size_t size() const { return instrs_.size(); }

  /// Compiles and records, once all instructions are there.
  void prepare() { plain_ = device_.record(instrs_, {}); }
  void run();
  /// `wanted` must be the same each time.
  void runObserved(const DeviceModule::Wanted& wanted, const Report& report);

private:
  /// The host's object, if the instruction is a Permute to or from the device.
  const Object* uploaded(InstrId instr) const;
  const Object* downloaded(InstrId instr) const;
  void stage(InstrId instr, const DeviceStep& step);
  void unstage(InstrId instr, const DeviceStep& step);

  const Module& module_;
  ModuleMemory& memory_;
  DeviceModule& device_;
  std::vector<InstrId> instrs_;
  std::vector<BagId> downloads_;
  std::vector<std::size_t> permutes_;  ///< Positions.
  std::unique_ptr<Recording> plain_, observed_;
};

}  // namespace passlens::runtime
