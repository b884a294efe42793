#pragma once

#include <map>

#include "passes/Pass.h"
#include "runtime/Backend.h"

namespace passlens::passes {

/// Which back ends can run which instructions of one module.
class BackendChoices {
public:
  BackendChoices(const Module& module, const runtime::BackendOptions& options);

  /// Why this back end cannot run the instruction, or nothing if it can. Throws Unsupported if the back end cannot
  /// start.
  std::optional<std::string> decline(InstrId instr, BackendId backend);

  /// What the back end would make of an Eval that it takes and whose shapes are static.
  std::optional<runtime::KernelReport> report(InstrId instr, BackendId backend);

  /// Whether a back end that takes the Eval would run the reference kernel for it.
  bool needsPlainKernel(InstrId instr, BackendId backend);

  /// Why the back end cannot run these instructions as one fused group, or nothing if it can.
  std::optional<std::string> declineGroup(std::span<const InstrId> members, BackendId backend);

private:
  runtime::Backend& backendOf(BackendId kind);
  std::optional<std::string> obstacleToDevice(InstrId instr);
  void findHostBoundBags();

  const Module& module_;
  runtime::BackendOptions options_;
  std::map<BackendId, std::unique_ptr<runtime::Backend>> backends_;
  std::optional<std::vector<const char*>> hostBound_;  ///< By bag: why it cannot be on a device.
};

}  // namespace passlens::passes
