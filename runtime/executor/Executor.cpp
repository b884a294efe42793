#include "runtime/executor/Executor.h"

#include <algorithm>
#include <map>

#include "runtime/executor/BoundConstants.h"
#include "runtime/executor/CompiledModule.h"

namespace passlens::runtime {

class Executor::Host final : public ModuleHost {
public:
  Host(Model plan, const ExecutorOptions& options) : options_(options) {
    model = withBoundConstants(std::move(plan));
    float16 = options.backend.float16;
    modules_.resize(model.modules().size());
  }

  void enter(ModuleId entry) {
    compiled(entry, options_.skipUnsupported, options_.runsOnce, options_.carries ? &carried : nullptr);
    entry_ = entry;
  }

  CompiledModule& entry() { return *modules_[entry_.value]; }

  void resetState() {
    state_.clear();
    carried.reset();
    for (const std::unique_ptr<CompiledModule>& module : modules_) {
      if (module) module->resetVariables();
    }
  }

  Backend& backend(BackendId id) override {
    std::unique_ptr<Backend>& backend = backends_[id];
    if (!backend) backend = makeBackend(id, options_.backend);
    return *backend;
  }

  std::any& state(const std::string& key) override { return state_[key]; }

  // The verifier rules out recursion, so no module is entered twice.
  std::vector<Tensor> callModule(ModuleId id, std::vector<Tensor> arguments) override {
    CompiledModule& module = compiled(id, false, false, nullptr);
    module.setInputs(arguments);
    module.run();
    arguments.clear();
    for (std::optional<Tensor>& output : module.outputs()) arguments.push_back(*std::move(output));
    return arguments;
  }

  bool canRun(ModuleId id) override {
    if (const auto known = runnable_.find(id); known != runnable_.end()) return known->second;
    const Module& module = model[id];
    return runnable_[id] = std::ranges::all_of(module.program(), [&](InstrId instr) {
             return module[instr].backend && canRunCalleesOf(module, instr);
           });
  }

  void depart(const Location& instr, std::string_view how) override {
    if (!departures.contains(instr))
      departures[instr] = fmt::format("{}: {}", describe(model[instr.module], instr.entity), how);
  }

  std::map<Location, std::string> departures;
  CarriedState carried;

private:
  CompiledModule& compiled(ModuleId id, bool skipUnsupported, bool runsOnce, CarriedState* carriedState) {
    std::unique_ptr<CompiledModule>& module = modules_.at(id.value);
    if (!module) module = std::make_unique<CompiledModule>(*this, id, skipUnsupported, runsOnce, carriedState);
    return *module;
  }

  ExecutorOptions options_;
  ModuleId entry_;
  std::map<BackendId, std::unique_ptr<Backend>> backends_;  ///< They outlive the phases that they compiled.
  std::map<std::string, std::any> state_;
  std::map<ModuleId, bool> runnable_;
  std::vector<std::unique_ptr<CompiledModule>> modules_;
};

Executor::Executor(Model plan, ModuleId entry, const ExecutorOptions& options)
    : host_(std::make_unique<Host>(std::move(plan), options)) {
  enter(entry);
}

Executor::~Executor() = default;

void Executor::enter(ModuleId entry) {
  const MemoryTally::Scope counted(&tally_);
  host_->enter(entry);
}

void Executor::setInputs(std::span<const Tensor> inputs) {
  const MemoryTally::Scope counted(&tally_);
  host_->entry().setInputs(inputs);
}

void Executor::watch(std::vector<Location> objects) {
  if (objects == host_->watched) return;
  host_->watched = std::move(objects);
  ++host_->watchChanges;
}

double Executor::run(const std::stop_token& stop, const StepObserver& observer) {
  const MemoryTally::Scope counted(&tally_);
  host_->stop = stop;
  host_->observer = observer;
  host_->start = RunHost::Clock::now();
  host_->entry().run();
  return host_->secondsIntoRun();
}

std::vector<std::optional<Tensor>> Executor::outputs(bool givesCarried) const {
  return host_->entry().outputs(false, givesCarried);
}

std::vector<std::optional<Tensor>> Executor::takeOutputs() && { return host_->entry().outputs(true); }

const CarriedState& Executor::carried() const { return host_->carried; }

void Executor::resetState() { host_->resetState(); }

std::vector<Diagnostic> Executor::departures() const {
  std::vector<Diagnostic> list;
  for (const auto& [instr, message] : host_->departures) list.push_back({Severity::Warning, instr, message});
  return list;
}

MemoryUse Executor::memory() const { return tally_.peak(); }

}  // namespace passlens::runtime
