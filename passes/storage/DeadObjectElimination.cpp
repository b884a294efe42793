// An object goes, with its producer, if nothing reads its bag or if it has no bag and no Use.
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

void eliminate(const Site<Object>& site) {
  const Module& module = site.module;
  const Object* object = module.find(site.id);
  if (!object || !consumers(module, site.id).empty() || (object->bag && !isDead(module, object->bag))) return;
  const InstrId writer = producer(module, site.id);
  if (const auto obstacle = writer ? obstacleToErasing(module, writer) : std::nullopt) return site.decline(*obstacle);
  Change change = site.begin("nothing reads " + describe(module, site.id));
  if (writer) change.erase(writer);
  change.destroy(site.id);
  change.commit();
}

class DeadObjectElimination final : public Pass {
public:
  DeadObjectElimination()
      : Pass({"dead-object-elimination", "Removes objects that nothing reads, with their producers.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    // Backwards, so that a dead chain goes in one sweep.
    forEachInstr(
        context,
        [&](const Site<Instr>& site) {
          for (const ObjectId object : objectsWritten(site.module, site.id)) eliminate({context, site.module, object});
        },
        Direction::Backwards);
    for (const Module& module : context.model().modules()) {
      for (const ObjectId object : module.all<Object>()) eliminate({context, module, object});
    }
  }
};

}  // namespace

const Pass& deadObjectElimination() { return instanceOf<DeadObjectElimination>(); }

}  // namespace passlens::passes
