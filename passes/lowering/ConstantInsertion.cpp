// cpu:f(k), vulkan:g(k), vulkan:h(k) becomes f(k), g(k'), h(k'), so that each back end owns the constants that it
// reads.
#include <map>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "passes/lowering/LowerInfo.h"

namespace passlens::passes {
namespace {

class ConstantInsertion final : public LoweredOperandPass {
public:
  ConstantInsertion()
      : LoweredOperandPass({"constant-insertion", "Gives each back end its own clone of a constant that several read.",
                            Exactness::Exact}) {}

  void callback(const Site<Bag>& site) const override {
    const Bag& bag = site.module[site.id];
    if (!bag.isConstant() || bag.lowerInfo->use_backends().members().size() < 2) return;

    std::map<BackendId, std::vector<InstrId>> others;
    std::optional<BackendId> keeper;
    for (const InstrId instr : readingInstrs(site.module, site.id)) {
      const std::optional<BackendId> backend = site.module[instr].backend;
      if (!keeper) keeper = backend;
      if (backend && backend != keeper) others[*backend].push_back(instr);
    }
    for (const auto& [backend, instrs] : others) {
      Change change = site.begin(fmt::format("{} is read on {} as well as on {}", describe(site.module, site.id),
                                             nameOf(backend), nameOf(*keeper)));
      cloneConstantFor(change, site.id, instrs);
      change.commit();
    }
  }
};

}  // namespace

const Pass& constantInsertion() { return instanceOf<ConstantInsertion>(); }

}  // namespace passlens::passes
