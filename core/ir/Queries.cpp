#include "core/ir/Queries.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/support/Limits.h"

namespace passlens {
namespace {

std::span<const Edge> edgesOfKind(const Module& module, EntityRef target, EdgeKind kind) {
  return std::ranges::equal_range(module.entity().edgesTo(target), kind, {}, &Edge::kind);
}

template <class Entity>
void appendOthers(std::vector<Id<Entity>>& ids, std::span<const Edge> edges) {
  for (const Edge& edge : edges) {
    if (const Id<Entity> id = edge.other.as<Entity>()) ids.push_back(id);
  }
}

template <class Entity>
std::vector<Id<Entity>> owners(const Module& module, EntityRef target, EdgeKind kind) {
  std::vector<Id<Entity>> ids;
  appendOthers(ids, edgesOfKind(module, target, kind));
  return ids;
}

template <class Entity>
Id<Entity> firstOwner(const Module& module, EntityRef target, EdgeKind kind) {
  const std::span<const Edge> edges = edgesOfKind(module, target, kind);
  return edges.empty() ? Id<Entity>{} : edges.front().other.as<Entity>();
}

template <class T>
std::vector<T> asSet(std::vector<T> items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return items;
}

/// Room for the operands of nearly any operator, so that a list is allocated once.
constexpr std::size_t kUsualOperands = 4;

/// Visits an op's operands depth first, in operand order. A malformed tree may name ops that are not there, or itself.
template <class Visit>
void walkTree(const Module& module, OpId top, const Visit& visit, int depth = 0) {
  const Op* op = module.find(top);
  if (!op || depth > limits::kTreeDepth) return;
  visit(Operand{.part = top});
  for (const Operand& operand : op->operands) {
    if (operand.part) {
      walkTree(module, operand.part, visit, depth + 1);
    } else {
      visit(operand);
    }
  }
  for (const ObjectId object : op->blockScales) visit(Operand{.use = object});
}

std::vector<BagId> bagsOf(const Module& module, const std::vector<ObjectId>& objects, std::vector<BagId> direct) {
  direct.reserve(direct.size() + objects.size());
  for (const ObjectId id : objects) {
    if (const Object* object = module.find(id); object && object->bag) direct.push_back(object->bag);
  }
  return asSet(std::move(direct));
}

}  // namespace

std::vector<ObjectId> dependent_objects(const Module& module, BagId bag) {
  return owners<Object>(module, bag, EdgeKind::Dep);
}

const Object* firstObject(const Module& module, BagId bag) {
  return module.find(firstOwner<Object>(module, bag, EdgeKind::Dep));
}

InstrId producer(const Module& module, ObjectId object) { return firstOwner<Instr>(module, object, EdgeKind::Def); }

std::vector<EntityRef> consumers(const Module& module, ObjectId object) {
  std::vector<EntityRef> found;
  for (const Edge& use : edgesOfKind(module, object, EdgeKind::Use)) {
    if (found.empty() || found.back() != use.other) found.push_back(use.other);
  }
  return found;
}

std::vector<EntityRef> readers(const Module& module, BagId bag) {
  std::vector<EntityRef> found;
  for (const Edge& dep : edgesOfKind(module, bag, EdgeKind::Dep)) {
    for (const Edge& use : edgesOfKind(module, dep.other, EdgeKind::Use)) found.push_back(use.other);
  }
  for (const Edge& read : edgesOfKind(module, bag, EdgeKind::Read)) found.push_back(read.other);
  return asSet(std::move(found));
}

bool hasReaders(const Module& module, BagId bag) {
  return !edgesOfKind(module, bag, EdgeKind::Read).empty() ||
         std::ranges::any_of(edgesOfKind(module, bag, EdgeKind::Dep),
                             [&](const Edge& dep) { return !edgesOfKind(module, dep.other, EdgeKind::Use).empty(); });
}

std::vector<InstrId> updaters(const Module& module, BagId bag) {
  std::vector<InstrId> found = owners<Instr>(module, bag, EdgeKind::Update);
  for (const Edge& dep : edgesOfKind(module, bag, EdgeKind::Dep)) {
    appendOthers(found, edgesOfKind(module, dep.other, EdgeKind::Def));
  }
  return asSet(std::move(found));
}

OpId up(const Module& module, OpId op) { return firstOwner<Op>(module, op, EdgeKind::Part); }

OpId root(const Module& module, OpId op) {
  while (const OpId above = up(module, op)) op = above;
  return op;
}

InstrId parent(const Module& module, EntityRef entity) {
  if (const OpId op = entity.as<Op>()) return firstOwner<Instr>(module, root(module, op), EdgeKind::Step);
  return entity.as<Instr>();
}

std::vector<OpId> subtree(const Module& module, OpId op) {
  std::vector<OpId> ops;
  ops.reserve(2 * kUsualOperands);
  walkTree(module, op, [&](const Operand& operand) {
    if (operand.part) ops.push_back(operand.part);
  });
  return ops;
}

std::vector<ObjectId> uses(const Module& module, OpId op) {
  std::vector<ObjectId> objects;
  for (const OpId member : subtree(module, op)) appendOthers(objects, edgesOf(module[member]));
  return asSet(std::move(objects));
}

std::vector<ObjectId> objectsRead(const Module& module, InstrId instr) {
  std::vector<ObjectId> objects;
  if (const auto* eval = safe_cast<Eval>(&module[instr])) {
    objects.reserve(kUsualOperands);
    walkTree(module, eval->root, [&](const Operand& operand) {
      if (operand.use) objects.push_back(operand.use);
    });
  } else if (const auto* copy = safe_cast<Copy>(&module[instr]); copy && copy->from) {
    objects.push_back(copy->from);
  }
  return objects;
}

std::vector<ObjectId> objectsWritten(const Module& module, InstrId instr) {
  std::vector<ObjectId> objects;
  if (const auto* eval = safe_cast<Eval>(&module[instr])) objects = eval->results;
  if (const auto* copy = safe_cast<Copy>(&module[instr])) objects.push_back(copy->into);
  std::erase(objects, ObjectId{});
  return objects;
}

std::vector<BagId> bagsRead(const Module& module, InstrId instr) {
  std::vector<BagId> direct;
  if (const auto* shuffle = safe_cast<Shuffle>(&module[instr]); shuffle && shuffle->from) direct = {shuffle->from};
  return bagsOf(module, objectsRead(module, instr), std::move(direct));
}

std::vector<BagId> bagsWritten(const Module& module, InstrId instr) {
  std::vector<BagId> direct;
  if (const auto* shuffle = safe_cast<Shuffle>(&module[instr]); shuffle && shuffle->into) direct = {shuffle->into};
  if (const auto* eval = safe_cast<Eval>(&module[instr])) direct = eval->updates;
  return bagsOf(module, objectsWritten(module, instr), std::move(direct));
}

std::vector<InputId> inputsOn(const Module& module, BagId bag) { return owners<Input>(module, bag, EdgeKind::Claim); }
std::vector<OutputId> outputsOn(const Module& module, BagId bag) {
  return owners<Output>(module, bag, EdgeKind::Claim);
}
bool isInput(const Module& module, BagId bag) { return !inputsOn(module, bag).empty(); }
bool isOutput(const Module& module, BagId bag) { return !outputsOn(module, bag).empty(); }

bool coversBag(const Module& module, const View& view) {
  const Bag* bag = module.find(view.bag);
  return bag && view.layout.isDense() && view.count() == bag->size;
}

ObjectId wholeObjectOf(const Module& module, BagId bag) {
  for (const ObjectId object : dependent_objects(module, bag)) {
    if (coversBag(module, module[object])) return object;
  }
  return {};
}

View wholeView(const Module& module, BagId bag) {
  if (const ObjectId object = wholeObjectOf(module, bag)) return module[object];
  return {{module[bag].type, {module[bag].size}}, bag};
}

std::vector<Edge> edgesFrom(const Module& module, EntityRef owner) {
  if (const Object* object = module.find(owner.as<Object>())) return edgesOf(*object);
  if (const Op* op = module.find(owner.as<Op>())) return edgesOf(*op);
  if (const Instr* instr = module.find(owner.as<Instr>())) return edgesOf(*instr);
  if (const Input* input = module.find(owner.as<Input>())) return edgesOf(*input);
  if (const Output* output = module.find(owner.as<Output>())) return edgesOf(*output);
  return {};
}

}  // namespace passlens
