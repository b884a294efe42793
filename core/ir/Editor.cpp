#include "core/ir/Editor.h"

#include <algorithm>
#include <stdexcept>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"

namespace passlens {
namespace {

void expect(bool condition, EntityRef entity, const char* complaint) {
  if (!condition) throw std::logic_error(label(entity) + " " + complaint);
}

std::vector<ObjectId> blockScalesOf(const Module& module, const Op& op) {
  std::vector<ObjectId> scales;
  for (const Operand& operand : op.operands) {
    const Object* object = module.find(operand.use);
    if (!object || !object->quantization || !object->quantization->blocks) continue;
    for (const ObjectId id : {object->quantization->blocks->scales, object->quantization->blocks->zeroPoints}) {
      if (id) scales.push_back(id);
    }
  }
  return scales;
}

template <class Entity>
std::vector<Id<Entity>>& listOf(Outline& outline) {
  if constexpr (std::is_same_v<Entity, Input>) {
    return outline.inputs;
  } else {
    return outline.outputs;
  }
}

template <class Entity>
constexpr bool kIsArg = std::is_same_v<Entity, Input> || std::is_same_v<Entity, Output>;

}  // namespace

template <class Row>
void Editor::put(std::uint32_t index, std::shared_ptr<const Row> row) {
  if (journal_) journal_->push_back(Edit<Row>{index, module_->entities_.table<Row>()[index], row});
  module_->entities_.put(index, std::move(row));
}

template <class Entity>
void Editor::addAt(Id<Entity> id, Entity entity) {
  expect(id && !module().find(id), id, "exists already");
  if constexpr (std::is_same_v<Entity, Op>) entity.blockScales = blockScalesOf(module(), entity);
  put<Entity>(id.value, std::make_shared<Entity>(std::move(entity)));
  if constexpr (kIsArg<Entity>) {
    Outline outline = module().outline();
    listOf<Entity>(outline).push_back(id);
    setOutline(std::move(outline));
  }
}

template <class Claim>
void Editor::addArgs(std::vector<Claim> args) {
  Outline outline = module().outline();
  for (Claim& arg : args) {
    const Id<Claim> id{module().idLimit<Claim>()};
    put<Claim>(id.value, std::make_shared<Claim>(std::move(arg)));
    listOf<Claim>(outline).push_back(id);
  }
  setOutline(std::move(outline));
}
template void Editor::addArgs(std::vector<Input>);
template void Editor::addArgs(std::vector<Output>);

template <class Entity>
void Editor::set(Id<Entity> id, Entity entity) {
  expect(module().find(id), id, "does not exist");
  if constexpr (std::is_same_v<Entity, Op>) entity.blockScales = blockScalesOf(module(), entity);
  put<Entity>(id.value, std::make_shared<Entity>(std::move(entity)));
}

template <class Entity>
void Editor::destroy(Id<Entity> id) {
  expect(module().find(id), id, "does not exist");
  expect(module().entity().edgesTo(id).empty(), id, "cannot be destroyed while an edge points at it");
  if constexpr (std::is_same_v<Entity, Instr>) {
    expect(!module().position(id), id, "cannot be destroyed while it is in a block");
  } else if constexpr (std::is_same_v<Entity, Block>) {
    expect(module().instrs(id).empty() && std::ranges::count(module().blocks(), id) == 0, id,
           "cannot be destroyed while it is listed or holds instructions");
  } else if constexpr (kIsArg<Entity>) {
    Outline outline = module().outline();
    std::erase(listOf<Entity>(outline), id);
    setOutline(std::move(outline));
  }
  put<Entity>(id.value, nullptr);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define PASSLENS_EDITABLE(Entity)                  \
  template void Editor::addAt(Id<Entity>, Entity); \
  template void Editor::set(Id<Entity>, Entity);   \
  template void Editor::destroy(Id<Entity>);
// NOLINTEND(bugprone-macro-parentheses)
PASSLENS_EDITABLE(Bag)
PASSLENS_EDITABLE(Object)
PASSLENS_EDITABLE(Op)
PASSLENS_EDITABLE(Instr)
PASSLENS_EDITABLE(Block)
PASSLENS_EDITABLE(Input)
PASSLENS_EDITABLE(Output)
#undef PASSLENS_EDITABLE

void Editor::setOutline(Outline outline) { put<Outline>(0, std::make_shared<Outline>(std::move(outline))); }

BlockId Editor::appendBlock(Block block) {
  Outline outline = module().outline();
  const BlockId id = outline.blocks.emplace_back(add(block));
  setOutline(std::move(outline));
  return id;
}

void Editor::joinNeighbours(BlockId block, InstrId previous, InstrId next) {
  if (const Position* place = module().position(previous); place && place->next != next) {
    put<Position>(previous.value, std::make_shared<Position>(Position{block, place->previous, next}));
  }
  if (const Position* place = module().position(next); place && place->previous != previous) {
    put<Position>(next.value, std::make_shared<Position>(Position{block, previous, place->next}));
  }
  if (previous && next) return;
  const auto& stored = module().entity().table<BlockEnds>()[block.value];
  BlockEnds ends = stored ? *stored : BlockEnds{};
  if (!previous) ends.first = next;
  if (!next) ends.last = previous;
  put<BlockEnds>(block.value, std::make_shared<BlockEnds>(ends));
}

void Editor::link(InstrId instr, const Position& position) {
  expect(module().find(instr), instr, "does not exist");
  expect(module().find(position.block), position.block, "does not exist");
  put<Position>(instr.value, std::make_shared<Position>(position));
  joinNeighbours(position.block, position.previous, instr);
  joinNeighbours(position.block, instr, position.next);
}

void Editor::detach(InstrId instr) {
  if (!module().position(instr)) return;
  const Position place = *module().position(instr);
  put<Position>(instr.value, nullptr);
  joinNeighbours(place.block, place.previous, place.next);
}

void Editor::append(BlockId block, InstrId instr) {
  detach(instr);
  const auto& ends = module().entity().table<BlockEnds>()[block.value];
  link(instr, {block, ends ? ends->last : InstrId{}, {}});
}

void Editor::prepend(BlockId block, InstrId instr) {
  detach(instr);
  const auto& ends = module().entity().table<BlockEnds>()[block.value];
  link(instr, {block, {}, ends ? ends->first : InstrId{}});
}

void Editor::insertBefore(InstrId anchor, InstrId instr) {
  detach(instr);
  const Position* place = module().position(anchor);
  expect(place, anchor, "is in no block");
  link(instr, {place->block, place->previous, anchor});
}

void Editor::insertAfter(InstrId anchor, InstrId instr) {
  detach(instr);
  const Position* place = module().position(anchor);
  expect(place, anchor, "is in no block");
  link(instr, {place->block, anchor, place->next});
}

ObjectId Editor::addTemporary(const TensorSpec& spec, std::string name, Origins origins) {
  const BagId bag = add(Bag{.type = spec.type, .size = spec.count(), .origins = origins});
  return add(Object{{spec, bag, {}, std::move(name)},
                    spec.rank() == 4 ? ObjectKind::Feature : ObjectKind::Tensor,
                    std::move(origins)});
}

ObjectId Editor::addConstant(const Tensor& value, std::string name, ObjectKind kind, Origins origins) {
  const BagId bag = add(Bag{value.type, value.count(), BagRole::Constant, value.data, {}, {}, origins});
  return add(Object{{value, bag, {}, std::move(name)}, kind, std::move(origins)});
}

Eval Editor::buildEval(const Operation& operation, Eval eval) {
  const OperatorInfo& info = infoOf(operation.kind);
  const auto load = [&](ObjectId object) { return Operand{add(Op{OpKind::Load, {}, {{.use = object}}})}; };
  const std::optional<std::size_t> biasSlot = info.biasSlot();
  const bool hasBias = biasSlot && operation.inputs.size() == *biasSlot + 1 && operation.inputs.back();

  Op main{operation.kind, operation.attributes, {}, operation.intermediates};
  if (main.attributes.all().empty()) main.attributes = defaultAttributes(main.kind);
  eval.updates.clear();
  for (std::size_t slot = 0; slot < operation.inputs.size() - hasBias; ++slot) {
    const ObjectId input = operation.inputs[slot];
    const OperandRole* role = info.inputRole(slot);
    main.operands.push_back(!input || (role && role->kernel) ? Operand{.use = input} : load(input));

    // An operator without a known signature may update any variable or resource that it is given.
    const Bag* bag = module().find(input) ? module().find(module()[input].bag) : nullptr;
    const bool holdsState = bag && (bag->role == BagRole::Variable || bag->type == ElementType::Resource);
    if (holdsState && (info.sideEffects || (role && role->updated))) eval.updates.push_back(module()[input].bag);
  }

  eval.root = add(std::move(main));
  if (hasBias) eval.root = add(Op{OpKind::BiasAdd, {}, {{eval.root}, load(operation.inputs.back())}});
  if (operation.activation != Activation::None) eval.root = add(Op{opKindOf(operation.activation), {}, {{eval.root}}});
  eval.results = operation.outputs;
  return eval;
}

InstrId Editor::addEval(const Operation& operation, Origins origins) {
  return add(Instr{buildEval(operation, {}), std::move(origins)});
}

void Editor::setOperation(InstrId instr, const Operation& operation) {
  Instr changed = module()[instr];
  const Eval old = cast<Eval>(changed);
  const bool sameKind = module()[mainOp(module(), old)].kind == operation.kind;
  changed.body = buildEval(operation, sameKind ? old : Eval{.debugIndex = old.debugIndex});
  set(instr, std::move(changed));
  destroyTree(old.root);
}

void Editor::destroyTree(OpId op) {
  for (const OpId member : subtree(module(), op)) destroy(member);
}

void Editor::erase(InstrId instr) {
  const auto* eval = safe_cast<Eval>(&module()[instr]);
  const OpId tree = eval ? eval->root : OpId{};
  detach(instr);
  destroy(instr);
  destroyTree(tree);
}

void Editor::replaceUses(ObjectId from, ObjectId to) {
  for (const EntityRef consumer : consumers(module(), from)) {
    if (const InstrId instr = consumer.as<Instr>()) {
      update(instr, [&](Instr& copy) { std::get<Copy>(copy.body).from = to; });
      continue;
    }
    update(consumer.as<Op>(), [&](Op& op) {
      std::ranges::replace(op.operands, Operand{.use = from}, Operand{.use = to});
      std::ranges::replace(op.intermediates, from, to);
    });
  }
}

void Editor::replaceAllDepsWith(BagId from, BagId to) {
  if (from == to) return;
  for (const ObjectId id : dependent_objects(module(), from)) update(id, [&](Object& object) { object.bag = to; });
}

void Editor::replaceWith(BagId from, BagId to) {
  if (from == to) return;
  expect(!isInput(module(), from) && !isOutput(module(), from), from, "is an input or output and cannot be replaced");
  replaceAllDepsWith(from, to);
  while (!module().entity().edgesTo(from).empty()) {
    update(module().entity().edgesTo(from).front().other.as<Instr>(), [&](Instr& instr) {
      if (auto* shuffle = std::get_if<Shuffle>(&instr.body)) {
        if (shuffle->from == from) shuffle->from = to;
        if (shuffle->into == from) shuffle->into = to;
      } else {
        std::vector<BagId>& updates = std::get<Eval>(instr.body).updates;
        std::ranges::replace(updates, from, to);
        std::erase(updates, BagId{});
      }
    });
  }
}

void Editor::reshape(ObjectId object, const TensorSpec& shapeFrom) {
  const Object old = module()[object];
  const auto apply = [&](View& view) {
    const Shape nominal = view.nominalShape();
    const bool nominalFits = !shapeFrom.isStatic() && admits(shapeFrom, nominal);
    view.shape = shapeFrom.shape;
    view.ranked = shapeFrom.ranked;
    view.standIn = nominalFits ? nominal : Shape{};
  };
  if (!coversBag(module(), old)) return update(object, apply);

  const auto applyToTwins = [&](const auto& ids) {
    for (const auto id : ids) {
      if (module()[id].layout.isDense() && module()[id].shape == old.shape) update(id, apply);
    }
  };
  applyToTwins(dependent_objects(module(), old.bag));
  applyToTwins(inputsOn(module(), old.bag));
  applyToTwins(outputsOn(module(), old.bag));
  if (module()[old.bag].size == shapeFrom.count()) return;
  update(old.bag, [&](Bag& bag) {
    bag.size = shapeFrom.count();
    bag.slot.reset();
  });
}

ModelBuilder::ModelBuilder(std::size_t moduleCount) {
  model_.modules_.resize(moduleCount);
  for (std::uint32_t index = 0; index < moduleCount; ++index) model_.modules_[index].id_ = {index};
}

Model ModelBuilder::finish() && {
  model_.firstInfo_ = model_.info_ = std::make_shared<ModelInfo>(std::move(info_));
  return std::move(model_);
}

Origins mergeOrigins(const Origins& a, const Origins& b) {
  Origins merged;
  std::ranges::set_union(a, b, std::back_inserter(merged));
  return merged;
}

}  // namespace passlens
