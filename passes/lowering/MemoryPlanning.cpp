// Gives each temporary of known size an offset in the arena of the back end that owns it.
#include <algorithm>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "passes/lowering/LowerInfo.h"
#include "runtime/memory/MemoryPlanner.h"

namespace passlens::passes {
namespace {

void planModule(PassContext& context, const Module& module) {
  const std::vector<Lifetime> lifetimes = arenaLifetimes(module);
  std::vector<std::optional<ArenaSlot>> slots(module.idLimit<Bag>());
  std::uint64_t unshared = 0;
  std::uint64_t planned = 0;
  for (const BackendId backend : allBackends()) {
    std::vector<Lifetime> owned;
    std::ranges::copy_if(lifetimes, std::back_inserter(owned),
                         [&](const Lifetime& lifetime) { return ownerOf(module, lifetime.bag) == backend; });
    const std::vector<std::uint64_t> offsets = runtime::planArena(owned, context.options.lowering.planner);
    std::uint64_t end = 0;
    for (std::size_t i = 0; i < owned.size(); ++i) {
      slots[owned[i].bag.value] = {backend, offsets[i]};
      unshared += owned[i].bytes;
      end = std::max(end, offsets[i] + owned[i].bytes);
    }
    planned += end;
  }

  Change change = context.rewriter.begin(
      {module.id()}, fmt::format("{} of temporaries fit into {}", sizeText(unshared), sizeText(planned)));
  for (const BagId id : module.all<Bag>()) {
    if (module[id].slot != slots[id.value]) change.update(id, [&](Bag& bag) { bag.slot = slots[id.value]; });
  }
  change.commit();
}

class MemoryPlanning final : public Pass {
public:
  MemoryPlanning()
      : Pass({"memory-planning", "Places temporaries in one arena per back end, reusing the space of dead ones.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }
  bool keepsPlan() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) planModule(context, module);
  }
};

}  // namespace

const Pass& memoryPlanning() { return instanceOf<MemoryPlanning>(); }

}  // namespace passlens::passes
