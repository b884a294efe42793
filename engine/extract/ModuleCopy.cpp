#include "engine/extract/ModuleCopy.h"

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ir/Renumber.h"
#include "passes/WholeModels.h"

namespace passlens::engine {
namespace {

template <class Entity>
void numberInOrder(std::map<Id<Entity>, Id<Entity>>& copies) {
  std::uint32_t next = 0;
  for (auto& [original, copy] : copies) copy = {next++};
}

}  // namespace

ModuleCopy::ModuleCopy(const Module& source, std::span<const InstrId> instrs, std::span<const BagId> bags,
                       const std::map<ModuleId, ModuleId>& callees, Numbering numbering, Editor& target)
    : source_(source), callees_(callees), numbering_(numbering), target_(target) {
  target.setOutline({.name = source.name(), .channelsFirst = source.outline().channelsFirst});
  chooseStorage(instrs, bags);
  copyStorage();
  const BlockId block = target.appendBlock();
  for (const InstrId id : instrs) {
    const Instr& instr = source[id];
    target.append(block,
                  target.add(Instr{copyBody(instr), originsOf(instr.origins, target.module().idLimit<Instr>())}));
  }
}

View ModuleCopy::copyOf(View view) const {
  const auto newId = [this](auto id) { return copyOf(id); };
  renumber(newId, view);
  return view;
}

void ModuleCopy::chooseStorage(std::span<const InstrId> instrs, std::span<const BagId> bags) {
  std::vector<ObjectId> pending;
  const auto want = [&](const std::vector<ObjectId>& objects) {
    pending.insert(pending.end(), objects.begin(), objects.end());
  };
  for (const BagId bag : bags) {
    bags_.try_emplace(bag);
    want(dependent_objects(source_, bag));
  }
  for (const InstrId instr : instrs) {
    const auto* eval = safe_cast<Eval>(&source_[instr]);
    want(eval ? uses(source_, eval->root) : objectsRead(source_, instr));
    want(objectsWritten(source_, instr));
    for (const Edge& edge : edgesOf(source_[instr])) {
      if (const BagId bag = edge.other.as<Bag>()) bags_.try_emplace(bag);
    }
  }
  while (!pending.empty()) {
    const ObjectId id = pending.back();
    pending.pop_back();
    if (!id || !objects_.try_emplace(id).second) continue;
    const Object& object = source_[id];
    if (object.bag) bags_.try_emplace(object.bag);
    if (object.quantization && object.quantization->blocks)
      want({object.quantization->blocks->scales, object.quantization->blocks->zeroPoints});
  }
  numberInOrder(bags_);
  numberInOrder(objects_);
}

void ModuleCopy::copyStorage() {
  for (const auto& [id, copy] : bags_) {
    const Bag& bag = source_[id];
    Bag same{bag.type, bag.size, bag.role, bag.data, bag.sparsity, bag.encoding, originsOf(bag.origins, copy.value)};
    same.palette = bag.palette;
    target_.add(std::move(same));
  }
  for (const auto& [id, copy] : objects_) {
    const Object& object = source_[id];
    target_.add(Object{copyOf(object), object.kind, originsOf(object.origins, copyOf(object.bag).value)});
  }
}

/// Recurses as deep as a tree is, which the verifier bounds.
OpId ModuleCopy::copyTree(OpId id) {
  Op op = source_[id];
  op.attributes = passes::withCallees(op.attributes, callees_);
  for (Operand& operand : op.operands) operand = {operand.part ? copyTree(operand.part) : OpId(), copyOf(operand.use)};
  for (ObjectId& object : op.intermediates) object = copyOf(object);
  return target_.add(std::move(op));
}

decltype(Instr::body) ModuleCopy::copyBody(const Instr& instr) {
  if (const auto* copy = safe_cast<Copy>(&instr)) return Copy{copyOf(copy->from), copyOf(copy->into)};
  if (const auto* shuffle = safe_cast<Shuffle>(&instr))
    return Shuffle{copyOf(shuffle->from), copyOf(shuffle->into), shuffle->moves};
  const Eval& original = cast<Eval>(instr);
  Eval eval{copyTree(original.root), original.results, original.updates, original.version};
  for (ObjectId& result : eval.results) result = copyOf(result);
  for (BagId& bag : eval.updates) bag = copyOf(bag);
  return eval;
}

Origins ModuleCopy::originsOf(const Origins& inSource, std::uint32_t ownIndex) const {
  return numbering_ == Numbering::Own ? Origins{static_cast<std::int32_t>(ownIndex)} : inSource;
}

}  // namespace passlens::engine
