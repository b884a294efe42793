// b <- a; c <- b becomes b <- a; c <- a. Nothing is deleted.
#include "passes/graph/Dataflow.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

/// The earlier Copy has been visited, so one step leads back to the origin.
void shorten(const Site<Instr>& site) {
  const Module& module = site.module;
  const auto* copy = safe_cast<Copy>(&module[site.id]);
  const InstrId before = copy ? producer(module, copy->from) : InstrId{};
  const auto* earlier = module.position(before) ? safe_cast<Copy>(&module[before]) : nullptr;
  if (!earlier) return;
  if (!isSteady(module, earlier->from) || !isSteady(module, copy->from)) {
    return site.decline("the value passes through a variable, which may change in between");
  }
  if (!sameSpec(module[earlier->from], module[copy->from]))
    return site.decline("the earlier Copy changes the declared shape");
  Change change = site.begin(
      fmt::format("{} is itself a copy of {}", describe(module, copy->from), describe(module, earlier->from)));
  setBody(change, site.id, Copy{earlier->from, copy->into});
  change.commit();
}

class IndirectCopyElimination final : public Pass {
public:
  IndirectCopyElimination()
      : Pass({"indirect-copy-elimination", "Makes a Copy of a Copy read the origin.", Exactness::Exact}) {}

  void run(PassContext& context) const override { forEachInstr(context, shorten); }
};

}  // namespace

const Pass& indirectCopyElimination() { return instanceOf<IndirectCopyElimination>(); }

}  // namespace passlens::passes
