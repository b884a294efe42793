#include "runtime/Evaluate.h"

#include <map>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"

namespace passlens::runtime {
namespace {

class LoneContext final : public RunContext {
public:
  LoneContext(std::size_t scratchBytes, std::vector<Tensor>& outputs, const std::stop_token& stop)
      : scratch_(scratchBytes), outputs_(outputs), stop_(stop) {}

  std::span<std::byte> scratch() override { return scratch_.as(); }
  void setOutput(std::size_t slot, Tensor value) override { outputs_.at(slot) = std::move(value); }
  std::any& state(const std::string& key) override { return state_[key]; }
  std::vector<Tensor> callModule(ModuleId /*module*/, std::vector<Tensor> /*arguments*/) override { fail(); }
  const Model& model() const override { fail(); }
  const std::stop_token& stopToken() const override { return stop_; }

private:
  [[noreturn]] static void fail() { unsupported("an operator that calls a subgraph cannot run apart from its model"); }

  Buffer scratch_;
  std::vector<Tensor>& outputs_;
  const std::stop_token& stop_;
  std::map<std::string, std::any> state_;
};

}  // namespace

std::vector<Tensor> evaluate(OpCall call, Backend& backend, const std::stop_token& stop) {
  checkOperands(call);
  if (const std::optional<std::string> reason = backend.decline(call)) throw Unsupported(*reason);
  const InferredShapes shapes = inferShapes(call);

  std::vector<Tensor> outputs(call.outputs.size());
  for (std::size_t slot = 0; shapes && slot < outputs.size(); ++slot) {
    TensorRef& output = call.outputs[slot];
    output.shape = (*shapes)[slot];
    output.ranked = true;
    if (const std::optional<std::uint64_t> size = byteSize(output.type, output.count())) {
      Buffer memory(*size);
      output.bytes = memory.as();
      output.hasBytes = true;
      outputs[slot] = {output, std::move(memory).freeze()};
    }
  }
  const std::unique_ptr<Kernel> kernel = backend.prepare(call);
  LoneContext context(kernel->scratchBytes(), outputs, stop);
  kernel->run(call, context);
  return outputs;
}

}  // namespace passlens::runtime
