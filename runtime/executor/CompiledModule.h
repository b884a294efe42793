#pragma once

#include "runtime/executor/CarriedState.h"
#include "runtime/phases/Phase.h"

namespace passlens::runtime {

/// What a module needs of its executor, beyond what its phases do.
class ModuleHost : public RunHost {
public:
  virtual Backend& backend(BackendId id) = 0;
  /// Whether back ends took every instruction of the module and of those that it calls.
  virtual bool canRun(ModuleId module) = 0;

  bool canRunCalleesOf(const Module& module, InstrId instr);
};

/// One module of a plan: its memory, and each of its blocks as that block's back end compiled it.
class CompiledModule {
public:
  /// `carried` is null unless the module is an entry whose outputs are carried.
  CompiledModule(ModuleHost& host, ModuleId module, bool skipUnsupported, bool runsOnce, CarriedState* carried);

  void setInputs(std::span<const Tensor> inputs);
  void run();
  std::vector<std::optional<Tensor>> outputs(bool isLastRun = false, bool givesCarried = true);
  void resetVariables() { memory_.resetVariables(); }

private:
  /// If so, it notes that the instruction's results will be missing.
  bool skips(InstrId instr);
  std::optional<Tensor> output(std::size_t position, bool isLastRun);

  ModuleHost& host_;
  const Module& module_;
  ModuleMemory memory_;
  CarriedState* carried_;
  std::vector<bool> skippedBags_;
  std::vector<std::unique_ptr<CompiledPhase>> phases_;
};

}  // namespace passlens::runtime
