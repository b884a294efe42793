#include "runtime/executor/CompiledModule.h"

#include <algorithm>

#include "core/ir/Queries.h"
#include "core/ir/ResourceUse.h"

namespace passlens::runtime {

bool ModuleHost::canRunCalleesOf(const Module& module, InstrId instr) {
  return std::ranges::all_of(calleesOf(module, instr), [&](ModuleId callee) { return canRun(callee); });
}

CompiledModule::CompiledModule(ModuleHost& host, ModuleId module, bool skipUnsupported, bool runsOnce,
                               CarriedState* carried)
    : host_(host),
      module_(host.model[module]),
      memory_(module_),
      carried_(carried),
      skippedBags_(module_.idLimit<Bag>()) {
  if (carried) carried->attach(host.model, module_, memory_);
  for (const BlockId block : module_.blocks()) {
    std::vector<InstrId> instrs;
    for (const InstrId instr : module_.instrs(block)) {
      if (skipUnsupported && skips(instr)) continue;
      instrs.push_back(instr);
      if (module_[block].backend) continue;
      const std::string& reason = module_[instr].fallbackReason;
      unsupported("{}: {}", describe(module_, instr), reason.empty() ? "it is not lowered: it is in no phase" : reason);
    }
    if (instrs.empty()) continue;
    const BackendId backend = *module_[block].backend;
    phases_.push_back(host.backend(backend).compile({host, module_, memory_, backend, std::move(instrs), runsOnce}));
  }
}

bool CompiledModule::skips(InstrId instr) {
  const auto isMissing = [&](BagId bag) { return skippedBags_[bag.value]; };
  if (module_[instr].backend && std::ranges::none_of(bagsRead(module_, instr), isMissing) &&
      host_.canRunCalleesOf(module_, instr)) {
    return false;
  }
  for (const BagId bag : bagsWritten(module_, instr)) skippedBags_[bag.value] = true;
  return true;
}

void CompiledModule::run() {
  if (carried_) carried_->beginRun();
  for (const std::unique_ptr<CompiledPhase>& phase : phases_) {
    throwIfStopped(host_.stop);
    phase->run();
  }
  if (carried_) carried_->endRun(module_.id(), [&](std::size_t position) { return output(position, false); });
}

void CompiledModule::setInputs(std::span<const Tensor> inputs) {
  require(inputs.size() == module_.inputs().size(), "subgraph {} has {} inputs, but is given {}", module_.id().value,
          module_.inputs().size(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (carried_ && carried_->claimInput(module_.id(), i)) continue;
    try {
      memory_.write(module_[module_.inputs()[i]], inputs[i]);
    } catch (const Error&) {
      rethrowWithContext(describe(module_, module_.inputs()[i]));
    }
  }
}

std::optional<Tensor> CompiledModule::output(std::size_t position, bool isLastRun) {
  const Output& output = module_[module_.outputs()[position]];
  if (skippedBags_[output.bag.value]) return std::nullopt;
  return isLastRun ? memory_.readForTheLastTime(output) : memory_.read(output);
}

std::vector<std::optional<Tensor>> CompiledModule::outputs(bool isLastRun, bool givesCarried) {
  std::vector<std::optional<Tensor>> values(module_.outputs().size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (givesCarried || !carried_ || !carried_->carriesOutput(module_.id(), i)) values[i] = output(i, isLastRun);
  }
  return values;
}

}  // namespace passlens::runtime
