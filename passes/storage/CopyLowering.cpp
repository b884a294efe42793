// y <- x becomes a Shuffle between the two bags. The objects stay, unless x was only a nameless way to address its bag.
#include "passes/storage/SettledShapes.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

void lowerCopy(const Site<Instr>& site, SettledShapes& settled) {
  const Module& module = site.module;
  if (!isa<Copy>(module[site.id])) return;
  const Copy copy = cast<Copy>(module[site.id]);
  const Object& from = module[copy.from];
  const Object& into = module[copy.into];
  if (!isAddressable(module[from.bag])) return site.decline("its elements cannot be addressed one by one");
  // Any other view has fixed the size of its bag already.
  if (!into.isStatic() || (coversBag(module, from) && !settled.contains(module, copy.from))) {
    return site.decline("its shape is not settled");
  }

  Change change = site.begin(fmt::format("both layouts of the Copy of {} are known", specText(from)));
  setBody(change, site.id, Shuffle{from.bag, into.bag, {simplified({from.shape, into.layout, from.layout})}});
  if (from.name.empty() && !coversBag(module, from) && module.entity().edgesTo(copy.from).empty())
    change.destroy(copy.from);
  change.commit();
}

class CopyLowering final : public Pass {
public:
  CopyLowering()
      : Pass({"copy-lowering", "Turns Copies between objects into Shuffles between bags.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    SettledShapes settled(context);
    forEachInstr(context, [&](const Site<Instr>& site) { lowerCopy(site, settled); });
  }
};

}  // namespace

const Pass& copyLowering() { return instanceOf<CopyLowering>(); }

}  // namespace passlens::passes
