#include "engine/compare/TensorGraph.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "passes/graph/Dataflow.h"

namespace passlens::engine::compare {
namespace {

bool onlyConverts(OpKind kind, const TensorSpec& from, const TensorSpec& to) {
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

TensorGraph::TensorGraph(const Module& module)
    : byObject_(module.idLimit<Object>(), -1), byBag_(module.idLimit<Bag>()) {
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

void TensorGraph::addResults(const Module& module, InstrId instr) {
  TensorNode tensor{.instr = instr};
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

void TensorGraph::add(TensorNode tensor, BagId bag) {
  classify(tensor);
  if (tensor.object) byObject_[tensor.object.value] = size();
  byBag_[bag.value].push_back(size());
  tensors_.push_back(std::move(tensor));
}

void TensorGraph::classify(TensorNode& tensor) const {
  tensor.anchor = size();
  if (tensor.spec.isQuantized() && !tensor.spec.isPerChannel() && tensor.spec.scale() > 0) tensor.grid = size();
  if (tensor.operands.empty() || tensor.readsViews) return;

  const TensorNode& first = tensors_[tensor.operands[0]];
  tensor.isConversion = tensor.operands.size() == 1 && tensor.spec.count() == first.spec.count() &&
                        onlyConverts(tensor.kind, first.spec, tensor.spec);
  if (tensor.isConversion && tensor.grid < 0) tensor.grid = first.grid;
  // An operator whose operands all have one anchor is part of a spelled-out activation, such as x * logistic(x).
  const auto sharesAnchor = [&](int operand) { return tensors_[operand].anchor == first.anchor; };
  if (!tensor.isConversion && !(isFusible(tensor.kind) && std::ranges::all_of(tensor.operands, sharesAnchor))) return;
  tensor.anchor = first.anchor;
  for (const int operand : tensor.operands)
    tensor.epilogueLength = std::max(tensor.epilogueLength, tensors_[operand].epilogueLength + !tensor.isConversion);
}

int TensorGraph::beforeConversions(int tensor) const {
  while (tensors_[tensor].isConversion) tensor = tensors_[tensor].operands[0];
  return tensor;
}

const TensorSpec* TensorGraph::gridOf(int tensor) const {
  return tensors_[tensor].grid < 0 ? nullptr : &tensors_[tensors_[tensor].grid].spec;
}

}  // namespace passlens::engine::compare
