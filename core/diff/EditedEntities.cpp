#include "core/diff/EditedEntities.h"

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

}  // namespace passlens
