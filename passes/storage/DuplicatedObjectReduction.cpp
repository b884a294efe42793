// b <- a; c <- a; y = Add(b, c) becomes b <- a; c <- a; y = Add(b, b). The later Copy stays until it is found dead.
#include <map>

#include "passes/graph/Dataflow.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

void reduce(const Site<Instr>& site, std::map<Location, ObjectId>& firstCopies) {
  const Module& module = site.module;
  const auto* copy = safe_cast<Copy>(&module[site.id]);
  if (!copy || !module[copy->into].layout.isDense() || !isSteady(module, copy->into)) return;
  const ObjectId first = firstCopies.try_emplace({module.id(), copy->from}, copy->into).first->second;
  if (first == copy->into || !sameSpec(module[first], module[copy->into])) return;
  if (!isSteady(module, copy->from))
    return site.decline("its source is a variable, which may change between the Copies");
  Change change =
      site.begin(fmt::format("{} was copied into {} already", describe(module, copy->from), describe(module, first)));
  change.replaceUses(copy->into, first);
  change.commit();
}

class DuplicatedObjectReduction final : public Pass {
public:
  DuplicatedObjectReduction()
      : Pass({"duplicated-object-reduction", "Lets the readers of several copies of one object share the first.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    std::map<Location, ObjectId> firstCopies;
    forEachInstr(context, [&](const Site<Instr>& site) { reduce(site, firstCopies); });
  }
};

}  // namespace

const Pass& duplicatedObjectReduction() { return instanceOf<DuplicatedObjectReduction>(); }

}  // namespace passlens::passes
