#include "runtime/backends/builtin/ControlFlow.h"

#include <algorithm>

#include "core/ir/Operation.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/tensor/TensorValues.h"

namespace passlens::runtime::builtin {
namespace {

/// Runs subgraphs for one operator. Loops and calls multiply as they nest, so all below the outermost share one limit.
class Caller {
public:
  explicit Caller(RunContext& context) : context_(context), tally_(tallyIn(context.state("calls"))) {
    if (tally_.depth++ == 0) tally_.calls = 0;
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { --tally_.depth; }

  std::vector<Tensor> operator()(ModuleId module, std::vector<Tensor> arguments) const {
    if (++tally_.calls > limits::kLoopTurns)
      unsupported("it has not ended after {} turns, which is the limit", limits::kLoopTurns);
    return context_.callModule(module, std::move(arguments));
  }

private:
  struct Tally {
    int depth = 0;
    std::int64_t calls = 0;
  };

  static Tally& tallyIn(std::any& state) {
    return state.has_value() ? std::any_cast<Tally&>(state) : state.emplace<Tally>();
  }

  RunContext& context_;
  Tally& tally_;
};

std::vector<Tensor> argumentsOf(const OpCall& call, std::size_t firstSlot) {
  std::vector<Tensor> arguments;
  for (std::size_t slot = firstSlot; slot < call.inputs.size(); ++slot) {
    require(call.inputs[slot].present, "its input {} is missing", slot);
    arguments.push_back(call.inputs[slot].toTensor());
  }
  return arguments;
}

void deliver(const OpCall& call, std::vector<Tensor> results, RunContext& context) {
  require(results.size() == call.outputs.size(), "has {} outputs, but its subgraph gives {}", call.outputs.size(),
          results.size());
  for (std::size_t slot = 0; slot < results.size(); ++slot) {
    if (call.outputs[slot]) context.setOutput(slot, std::move(results[slot]));
  }
}

std::int64_t soleValue(const Tensor& condition, ElementType type) {
  if (condition.type != type || condition.count() != 1)
    invalid("its condition is {}, not one {}", specText(condition), nameOf(type));
  return storedInteger(type, condition.data.data(), 0);
}

void runIf(const OpCall& call, RunContext& context) {
  const bool holds = soleValue(call.input(0).toTensor(), ElementType::Bool);
  const ModuleId branch = calledModules(call.attributes).at(holds ? 0 : 1);
  deliver(call, Caller(context)(branch, argumentsOf(call, 1)), context);
}

/// An index out of range picks the last branch.
void runCase(const OpCall& call, RunContext& context) {
  const std::vector<ModuleId> branches = calledModules(call.attributes);
  require(!branches.empty(), "has no branches");
  const std::size_t index = soleValue(call.input(0).toTensor(), ElementType::Int32);
  deliver(call, Caller(context)(branches[std::min(index, branches.size() - 1)], argumentsOf(call, 1)), context);
}

void runWhile(const OpCall& call, RunContext& context) {
  const std::vector<ModuleId> modules = calledModules(call.attributes);
  std::vector<Tensor> values = argumentsOf(call, 0);
  const Caller turn(context);
  while (true) {
    throwIfStopped(context.stopToken());
    const std::vector<Tensor> verdict = context.callModule(modules.at(0), values);
    require(verdict.size() == 1, "its condition has {} outputs, not one", verdict.size());
    if (!soleValue(verdict[0], ElementType::Bool)) break;
    values = turn(modules.at(1), std::move(values));
  }
  deliver(call, std::move(values), context);
}

void runCallOnce(const OpCall& call, RunContext& context) {
  const ModuleId initialiser = calledModules(call.attributes).at(0);
  const std::string key = fmt::format("initialised/{}", initialiser.value);
  if (context.state(key).has_value()) return;
  context.callModule(initialiser, {});
  context.state(key) = true;
}

void runCall(const OpCall& call, RunContext& context) {
  deliver(call, Caller(context)(calledModules(call.attributes).at(0), argumentsOf(call, 0)), context);
}

}  // namespace

const reference::KernelTable& controlFlowKernels() {
  static const reference::KernelTable kTable = [] {
    const reference::Accepts always = [](const OpCall&) { return true; };
    reference::KernelTable table;
    table.add(OpKind::If, always, runIf);
    table.add(OpKind::StablehloCase, always, runCase);
    table.add({OpKind::While, OpKind::StablehloWhile}, always, runWhile);
    table.add(OpKind::CallOnce, always, runCallOnce);
    table.add({OpKind::Call, OpKind::StablehloComposite}, always, runCall);
    return table;
  }();
  return kTable;
}

BackendRegistration registration() {
  return {infoOf(kBuiltinBackend),
          [](const BackendOptions&) { return reference::makeTableBackend(controlFlowKernels()); }};
}

}  // namespace passlens::runtime::builtin
