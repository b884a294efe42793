#include "core/diff/EditedEntities.h"

#include "core/ir/Queries.h"

namespace passlens {
namespace {

template <class Entity, class Row = Entity>
void addEdited(const Module& a, const Module& b, std::vector<EntityRef>& edited) {
  a.entity().table<Row>().forEachDifference(b.entity().table<Row>(),
                                            [&](std::uint32_t index) { edited.emplace_back(Id<Entity>{index}); });
}

}  // namespace

std::vector<EntityRef> editedEntities(const Module& a, const Module& b) {
  std::vector<EntityRef> edited;
  addEdited<Bag>(a, b, edited);
  addEdited<Object>(a, b, edited);
  addEdited<Op>(a, b, edited);
  addEdited<Instr>(a, b, edited);
  addEdited<Instr, Position>(a, b, edited);
  addEdited<Input>(a, b, edited);
  addEdited<Output>(a, b, edited);
  return edited;
}

std::vector<bool> instrsTouchedBy(const Module& module, const std::vector<EntityRef>& edited) {
  const bool isMostOfIt = edited.size() > std::size_t{2} * module.idLimit<Instr>();
  std::vector<bool> touched(module.idLimit<Instr>(), isMostOfIt);
  if (isMostOfIt) return touched;
  const auto touch = [&](EntityRef entity) {
    if (const InstrId instr = parent(module, entity); module.find(instr)) touched[instr.value] = true;
  };
  for (const EntityRef entity : edited) {
    touch(entity);
    if (entity.kind != EntityKind::Object) continue;
    for (const Edge& edge : module.entity().edgesTo(entity)) touch(edge.other);
  }
  return touched;
}

}  // namespace passlens
