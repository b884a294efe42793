#pragma once

#include "runtime/phases/HostBackend.h"
#include "runtime/phases/Phase.h"

namespace passlens::runtime {

/// Runs a phase in host memory, region by region: each is a fused group, or else one instruction. An Eval whose shapes
/// are all settled is bound and prepared once. Any other is bound at each run, and prepared again if its shapes change.
class HostPhase final : public CompiledPhase, private RunContext {
public:
  HostPhase(Phase phase, HostBackend& backend);

  void run() override;

private:
  struct Step {
    InstrId instr;
    std::optional<Operation> operation;
    OpCall call;
    std::unique_ptr<Kernel> kernel;
    bool settled = false;
    bool rounds = false;             ///< Its floats are rounded to 16 bits, in the place of a device that would do so.
    std::vector<PlannedMove> moves;  ///< Of a Copy or a Shuffle, from its first run on.
  };

  struct Region {
    std::span<Step> steps;
    std::unique_ptr<FusedKernel> fused;  ///< Null if its steps run one by one.
  };

  Step stepFor(InstrId instr);
  void prepare(Region& region);
  std::unique_ptr<FusedKernel> prepareFused(std::span<const Step> steps);
  std::unique_ptr<Kernel> prepareKernel(const Step& step);
  std::vector<PlannedMove> prepareMoves(InstrId instr);
  void bind(Step& step);

  void runRegion(Region& region);
  void runJustInTime(Region& region);
  void runFused(Region& region);
  void execute(Step& step);
  void executeRounded(Step& step);

  std::span<std::byte> scratch() override { return memory_.scratch(); }
  void setOutput(std::size_t slot, Tensor value) override;
  std::any& state(const std::string& key) override { return host_.state(key); }
  std::vector<Tensor> callModule(ModuleId module, std::vector<Tensor> arguments) override {
    return host_.callModule(module, std::move(arguments));
  }
  const Model& model() const override { return host_.model; }
  const std::stop_token& stopToken() const override { return host_.stop; }

  Phase phase_;
  HostBackend& backend_;
  RunHost& host_ = phase_.host;
  const Module& module_ = phase_.module;
  ModuleMemory& memory_ = phase_.memory;
  std::vector<Step> steps_;
  std::vector<Region> regions_;
  const Step* current_ = nullptr;
};

}  // namespace passlens::runtime
