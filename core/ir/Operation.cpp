#include "core/ir/Operation.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ops/OperatorTable.h"

namespace passlens {
namespace {

const Op* firstChild(const Module& module, const Op& op) {
  return op.operands.empty() ? nullptr : module.find(op.operands[0].part);
}

/// The operator that takes this BiasAdd's second operand as its bias, if there is one.
const Op* biasTaker(const Module& module, const Op& op) {
  const Op* below = op.kind == OpKind::BiasAdd && op.operands.size() == 2 ? firstChild(module, op) : nullptr;
  const std::optional<std::size_t> slot = below ? infoOf(below->kind).biasSlot() : std::nullopt;
  return slot && below->operands.size() == *slot ? below : nullptr;
}

/// Sets the main op and the activation, and returns the bias.
std::optional<Operand> descend(const Module& module, Fusion& fusion) {
  const Op* op = &module[fusion.main];
  const Op* below = firstChild(module, *op);
  if (const auto activation = activationOf(op->kind);
      activation && below && (infoOf(below->kind).clamps || biasTaker(module, *below))) {
    fusion.activation = *activation;
    fusion.main = op->operands[0].part;
    op = below;
  }
  if (!biasTaker(module, *op)) return std::nullopt;
  fusion.main = op->operands[0].part;
  return op->operands[1];
}

std::shared_ptr<const BlockScales> blockScalesOf(const Module& module, const BlockQuantization& blocks) {
  const auto valueOf = [&](ObjectId id) { return module.find(id) ? constantValue(module, module[id]) : std::nullopt; };
  const std::optional<Tensor> scales = valueOf(blocks.scales);
  if (!scales) return nullptr;
  return std::make_shared<BlockScales>(BlockScales{*scales, valueOf(blocks.zeroPoints), blocks.blockSize});
}

}  // namespace

Fusion readFusion(const Module& module, OpId top) {
  Fusion fusion{top};
  const std::optional<Operand> bias = descend(module, fusion);
  fusion.operands = module[fusion.main].operands;
  if (bias) fusion.operands.push_back(*bias);
  for (Operand& operand : fusion.operands) {
    if (const auto load = safe_cast<Load>(module.find(operand.part))) operand = {.use = load->object()};
  }
  return fusion;
}

OpId mainOp(const Module& module, const Eval& eval) {
  Fusion fusion{eval.root};
  descend(module, fusion);
  return fusion.main;
}

std::optional<Operation> matchOperation(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(module.find(instr));
  if (!eval || !module.find(eval->root)) return std::nullopt;
  const Fusion fusion = readFusion(module, eval->root);
  const Op& main = module[fusion.main];
  Operation operation{main.kind, main.attributes, {}, eval->results, fusion.activation, main.intermediates};
  operation.inputs.reserve(fusion.operands.size());
  for (const Operand& operand : fusion.operands) {
    if (operand.part) return std::nullopt;
    operation.inputs.push_back(operand.use);
  }
  return operation;
}

TensorRef operandOf(const Module& module, ObjectId id) {
  const Object* object = module.find(id);
  if (!object) return {};
  TensorRef ref{*object, true};
  if (isConstant(module, *object)) {
    if (const Bag& bag = module[object->bag]; bag.sparsity) {
      ref = TensorRef::constantOf({*object, bag.data});
      ref.sparsity = bag.sparsity;
    } else if (object->layout.fits(object->shape, bag.size) && object->layout.contiguousOffset(object->shape) >= 0) {
      if (const std::optional<Tensor> value = constantValue(module, *object)) ref = TensorRef::constantOf(*value);
    }
  }
  if (object->quantization && object->quantization->blocks) {
    ref.blocks = blockScalesOf(module, *object->quantization->blocks);
  }
  return ref;
}

OpCall callOf(const Module& module, const Operation& operation) {
  OpCall call{operation.kind, operation.attributes, operation.activation};
  call.inputs.reserve(operation.inputs.size());
  for (const ObjectId input : operation.inputs) call.inputs.push_back(operandOf(module, input));
  for (const ObjectId id : operation.outputs) {
    const Object* output = module.find(id);
    call.outputs.push_back(output ? TensorRef{*output, true} : TensorRef{});
  }
  for (const ObjectId id : operation.intermediates) {
    call.intermediates.push_back(module.find(id) ? TensorSpec(module[id]) : TensorSpec{});
  }
  return call;
}

std::vector<ModuleId> calledModules(const Attributes& attributes) {
  std::vector<ModuleId> modules;
  for (const auto& [name, value] : attributes.all()) {
    if (name.find("subgraph") == std::string::npos && name != "called_computations") continue;
    if (const auto* one = std::get_if<std::int64_t>(&value)) modules.push_back({static_cast<std::uint32_t>(*one)});
    for (const std::int64_t index : attributes.integers(name)) modules.push_back({static_cast<std::uint32_t>(index)});
  }
  return modules;
}

}  // namespace passlens
