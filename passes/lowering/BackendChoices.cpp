#include "passes/lowering/BackendChoices.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/lowering/LowerInfo.h"

namespace passlens::passes {

BackendChoices::BackendChoices(const Module& module, const runtime::BackendOptions& options)
    : module_(module), options_(options) {}

runtime::Backend& BackendChoices::backendOf(BackendId kind) {
  std::unique_ptr<runtime::Backend>& backend = backends_[kind];
  if (!backend) backend = runtime::makeBackend(kind, options_);
  return *backend;
}

// A Permute moves a view or a complete bag. So a Shuffle cannot write across memories, or read across them from a bag
// that is still being written.
void BackendChoices::findHostBoundBags() {
  std::vector<const char*>& reasons = hostBound_.emplace(module_.idLimit<Bag>());
  for (const BagId id : module_.all<Bag>()) {
    if (module_[id].role == BagRole::Variable) reasons[id.value] = "it has state, which stays on the host";
    if (!module_[id].bytes()) reasons[id.value] = "a shape or size is known only at run time";
    if (module_[id].sparsity) reasons[id.value] = "its weights are sparse";
  }
  const ProgramOrder order(module_);
  std::vector<InstrId> lastWriters(module_.idLimit<Bag>());
  for (const InstrId instr : module_.program()) {
    for (const BagId bag : bagsWritten(module_, instr)) lastWriters[bag.value] = instr;
  }
  for (const InstrId instr : module_.program()) {
    const auto* shuffle = safe_cast<Shuffle>(&module_[instr]);
    if (!shuffle) continue;
    if (const InstrId last = lastWriters[shuffle->from.value]; last && order[last] >= order[instr]) {
      reasons[shuffle->from.value] = "a Shuffle reads one of its bags before that is complete";
    }
    if (reasons[shuffle->from.value]) reasons[shuffle->into.value] = "a Shuffle on the host writes one of its bags";
  }
}

std::optional<std::string> BackendChoices::obstacleToDevice(InstrId instr) {
  if (!hostBound_) findHostBoundBags();
  for (const std::vector<BagId>& bags : {bagsRead(module_, instr), bagsWritten(module_, instr)}) {
    for (const BagId bag : bags) {
      if (const char* reason = (*hostBound_)[bag.value]) return reason;
      if (!isa<Eval>(module_[instr]) && bytesOf(module_[bag].type) == 0) return "its elements are not whole bytes";
    }
  }
  if (!isa<Eval>(module_[instr])) return std::nullopt;
  for (const std::vector<ObjectId>& objects : {objectsRead(module_, instr), objectsWritten(module_, instr)}) {
    if (!std::ranges::all_of(objects, [&](ObjectId object) { return isKernelOperand(module_[object]); }))
      return "an operand is strided or not aligned";
  }
  return std::nullopt;
}

std::optional<std::string> BackendChoices::decline(InstrId instr, BackendId kind) {
  runtime::Backend& backend = backendOf(kind);
  const std::optional<Operation> operation = matchOperation(module_, instr);
  for (const ObjectId input : operation ? operation->inputs : objectsRead(module_, instr)) {
    if (input && !module_[module_[input].bag].encoding.empty())
      return "its weights are packed as " + quote(module_[module_[input].bag].encoding);
  }
  if (isa<Eval>(module_[instr]) && !operation) return "no kernel runs the whole tree";
  if (operation && operation->kind == OpKind::Custom) {
    const bool flex = operation->attributes.text("custom_code").starts_with("Flex");
    return flex ? "it is a TensorFlow (Flex) operator" : "it is a custom operator that PassLens does not know";
  }
  if (std::optional<std::string> obstacle = usesHostMemory(kind) ? std::nullopt : obstacleToDevice(instr))
    return obstacle;
  if (!operation) return std::nullopt;

  const OpCall call = callOf(module_, *operation);
  if (!usesHostMemory(kind)) {
    try {
      const InferredShapes shapes = inferShapes(call);
      if (!shapes && infoOf(call.kind).shapeRule) return "its output shape depends on values that are not constant";
      if (shapes && !std::ranges::equal(*shapes, call.outputs, {}, {}, &TensorRef::shape))
        return "its stored output shape is not the true one";
    } catch (const Error& error) {
      return error.what();
    }
  }
  return backend.decline(call);
}

bool BackendChoices::needsPlainKernel(InstrId instr, BackendId backend) try {
  const std::optional<Operation> operation = matchOperation(module_, instr);
  if (!operation) return false;
  const OpCall call = callOf(module_, *operation);
  // A back end may take for granted that the shapes fit.
  const InferredShapes shapes = inferShapes(call);
  const auto fits = [](const Shape& shape, const TensorRef& result) { return !result || admits(result, shape); };
  if (shapes && !std::ranges::equal(*shapes, call.outputs, fits)) return false;
  return !backendOf(backend).decline(call) && backendOf(backend).needsPlainKernel(call);
} catch (const Error&) {
  return false;  // The run will say what is wrong with it.
}

std::optional<std::string> BackendChoices::declineGroup(std::span<const InstrId> members, BackendId backend) try {
  for (const InstrId member : members) {
    if (std::optional<std::string> reason = decline(member, backend)) return reason;
  }
  return backendOf(backend).declineGroup(module_, members);
} catch (const Error& error) {
  return error.what();
}

std::optional<runtime::KernelReport> BackendChoices::report(InstrId instr, BackendId backend) {
  const std::optional<Operation> operation = matchOperation(module_, instr);
  if (!operation || decline(instr, backend)) return std::nullopt;
  OpCall call = callOf(module_, *operation);
  const InferredShapes shapes = inferShapes(call);
  if (!shapes) return std::nullopt;
  for (std::size_t slot = 0; slot < shapes->size(); ++slot) {
    call.outputs[slot].shape = (*shapes)[slot];
    call.outputs[slot].ranked = true;
  }
  return backendOf(backend).report(call);
}

}  // namespace passlens::passes
