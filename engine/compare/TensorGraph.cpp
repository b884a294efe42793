#include "engine/compare/TensorGraph.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "passes/graph/Dataflow.h"

namespace passlens::engine::compare {
namespace {

bool isCarrier(OpKind kind, const TensorSpec& from, const TensorSpec& to) {
  if (kind == OpKind::Cast) return isFloat(from.type) && isFloat(to.type);
  return kind == OpKind::Load || infoOf(kind).category == OpCategory::Conversion;
}

bool isFusible(OpKind kind) {
  constexpr std::array kCategories{OpCategory::Activation, OpCategory::Arithmetic, OpCategory::Shape,
                                   OpCategory::Conversion};
  constexpr std::array kMoves{OpKind::Pad,       OpKind::PadV2,          OpKind::PadF,
                              OpKind::Transpose, OpKind::SpaceToBatchND, OpKind::BatchToSpaceND};
  return std::ranges::count(kCategories, infoOf(kind).category) || std::ranges::count(kMoves, kind);
}

}  // namespace

Flow::Flow(const Module& module) : byObject_(module.idLimit<Object>(), -1), byBag_(module.idLimit<Bag>()) {
  for (const InputId id : module.inputs()) {
    const Input& input = module[id];
    const std::vector<ObjectId> objects = dependent_objects(module, input.bag);
    const auto same = std::ranges::find_if(objects, [&](ObjectId object) {
      return module[object].shape == input.shape && module[object].layout == input.layout;
    });
    add({.object = same == objects.end() ? ObjectId() : *same, .spec = input}, input.bag);
  }
  inputCount_ = size();

  for (const InstrId instr : module.program()) {
    if (const auto* shuffle = safe_cast<Shuffle>(&module[instr])) {
      std::vector<int>& held = byBag_[shuffle->into.value];
      for (const int tensor : std::vector(byBag_[shuffle->from.value])) {
        if (std::ranges::find(held, tensor) == held.end()) held.push_back(tensor);
      }
    } else {
      addResults(module, instr);
    }
  }

  for (const OutputId id : module.outputs()) {
    const Output& output = module[id];
    const std::vector<int>& held = byBag_[output.bag.value];
    const auto isOutput = [&](int tensor) {
      const View& view = tensor < inputCount_ ? static_cast<const View&>(module[module.inputs()[tensor]])
                                              : module[tensors_[tensor].object];
      return view.bag == output.bag && view.layout == output.layout && view.count() == output.count();
    };
    outputs_.push_back(held.size() == 1 && isOutput(held[0]) ? held[0] : -1);
    for (const int tensor : held) ++tensors_[tensor].readers;
  }
}

void Flow::addResults(const Module& module, InstrId instr) {
  FlowTensor tensor{.instr = instr};
  const std::optional<Operation> operation = matchOperation(module, instr);
  if (const auto* eval = safe_cast<Eval>(&module[instr])) {
    tensor.kind = module[mainOp(module, *eval)].kind;
    if (operation) tensor.activation = operation->activation;
  }
  for (const ObjectId read : operation ? operation->inputs : objectsRead(module, instr)) {
    if (!read) continue;
    const std::vector<int>& held = byBag_[module[read].bag.value];
    if (find(read) >= 0) {
      tensor.operands.push_back(find(read));
    } else if (!held.empty()) {
      tensor.operands.insert(tensor.operands.end(), held.begin(), held.end());
      tensor.readsViews = true;
    } else if (module[module[read].bag].role != BagRole::Variable) {
      tensor.constants.push_back(read);
    }
  }
  if (tensor.operands.empty() && passes::isPure(module, instr)) return;

  for (const int operand : tensor.operands) ++tensors_[operand].readers;
  for (const ObjectId result : objectsWritten(module, instr)) {
    tensor.object = result;
    tensor.spec = module[result];
    add(tensor, module[result].bag);
    ++tensor.slot;
  }
}

void Flow::add(FlowTensor tensor, BagId bag) {
  classify(tensor);
  if (tensor.object) byObject_[tensor.object.value] = size();
  byBag_[bag.value].push_back(size());
  tensors_.push_back(std::move(tensor));
}

void Flow::classify(FlowTensor& tensor) const {
  tensor.stem = size();
  if (tensor.spec.isQuantized() && !tensor.spec.isPerChannel() && tensor.spec.scale() > 0) tensor.grid = size();
  if (tensor.operands.empty() || tensor.readsViews) return;

  const FlowTensor& first = tensors_[tensor.operands[0]];
  tensor.carried = tensor.operands.size() == 1 && tensor.spec.count() == first.spec.count() &&
                   isCarrier(tensor.kind, first.spec, tensor.spec);
  if (tensor.carried && tensor.grid < 0) tensor.grid = first.grid;
  // Operands of one stem make a decomposed activation, such as x * logistic(x).
  const auto sharesStem = [&](int operand) { return tensors_[operand].stem == first.stem; };
  if (!tensor.carried && !(isFusible(tensor.kind) && std::ranges::all_of(tensor.operands, sharesStem))) return;
  tensor.stem = first.stem;
  for (const int operand : tensor.operands)
    tensor.depth = std::max(tensor.depth, tensors_[operand].depth + !tensor.carried);
}

int Flow::uncarried(int tensor) const {
  while (tensors_[tensor].carried) tensor = tensors_[tensor].operands[0];
  return tensor;
}

const TensorSpec* Flow::gridOf(int tensor) const {
  return tensors_[tensor].grid < 0 ? nullptr : &tensors_[tensors_[tensor].grid].spec;
}

}  // namespace passlens::engine::compare
