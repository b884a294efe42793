// in = B1, out = B1 becomes B2 <~ B1; in = B1, out = B2, because the caller binds a buffer of its own to each.
#include "passes/storage/SettledShapes.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

/// Only a Copy of whole objects follows a shape that is still open, or moves elements that cannot be addressed.
Copy wholeCopy(Editor& editor, const View& output, BagId into) {
  Object object{output};
  const ObjectId from = editor.add(object);
  object.bag = into;
  return {from, editor.add(object)};
}

void duplicate(const Site<Bag>& site, OutputId output, SettledShapes& settled) {
  const Module& module = site.module;
  const Bag& bag = module[site.id];
  if (bag.role == BagRole::Variable) return site.decline("it is a variable, which changes during the run");
  const bool shuffles = !coversBag(module, module[output]) || (isAddressable(bag) && settled.contains(module, output));

  Change change = site.begin(describe(module, site.id) + " is both an input and an output");
  const BagId twin = change.add(Bag{bag.type, bag.size});
  const InstrId instr = change.add(shuffles ? Instr{Shuffle{site.id, twin, {{{bag.size}}}}}
                                            : Instr{wholeCopy(change, module[output], twin)});
  change.prepend(module.blocks().empty() ? change.appendBlock() : module.blocks().front(), instr);
  for (const OutputId id : outputsOn(module, site.id)) change.update(id, [&](Output& claim) { claim.bag = twin; });
  change.commit();
}

class BagDuplication final : public Pass {
public:
  BagDuplication()
      : Pass({"bag-duplication", "Gives an output that is also an input a bag of its own.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    SettledShapes settled(context);
    for (const Module& module : context.model().modules()) {
      for (const OutputId output : module.all<Output>()) {
        if (isInput(module, module[output].bag)) duplicate({context, module, module[output].bag}, output, settled);
      }
    }
  }
};

}  // namespace

const Pass& bagDuplication() { return instanceOf<BagDuplication>(); }

}  // namespace passlens::passes
