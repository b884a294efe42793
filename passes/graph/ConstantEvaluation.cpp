#include "passes/graph/ConstantEvaluation.h"

#include <algorithm>

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"
#include "runtime/BackendRegistry.h"
#include "runtime/Evaluate.h"

namespace passlens::passes {

bool hasConstantInputs(const OpCall& call) {
  if (call.kind == OpKind::Shape || call.kind == OpKind::Rank) return call.input(0).isStatic();
  return std::ranges::all_of(call.inputs, [&](const TensorRef& input) {
    return !input || (input.constant && (!input.sparsity || call.kind == OpKind::Densify));
  });
}

std::vector<Tensor> computeNow(const OpCall& call, const std::stop_token& stop) {
  return runtime::evaluate(call, *runtime::makeBackend(runtime::referenceBackend()), stop);
}

void foldOperation(const Site<Instr>& site, const Operation& operation, const OpCall& call, std::string reason) {
  const Module& module = site.module;
  for (const ObjectId result : operation.outputs) {
    if (!result || !ownsItsBag(module, result)) return site.decline("its result shares its bag with other views");
    if (isOutput(module, module[result].bag)) return site.decline("its result is a model output");
  }
  std::vector<Tensor> values;
  try {
    values = computeNow(call, site.context.stop);
  } catch (const Error& error) {
    throwIfStopped(site.context.stop);
    return site.decline(fmt::format("it cannot be computed: {}", error.what()));
  }

  Change change = site.begin(std::move(reason));
  for (std::size_t slot = 0; slot < values.size(); ++slot) {
    const ObjectId result = operation.outputs[slot];
    if (module[result].shape != values[slot].shape || !module[result].ranked) change.reshape(result, values[slot]);
    change.update(module[result].bag, [&](Bag& bag) {
      bag.role = BagRole::Constant;
      bag.data = values[slot].data;
    });
  }
  eraseWithOperands(change, site.id);
  change.commit();
}

}  // namespace passlens::passes
