// A constant is defined on the back end that reads it, so it never needs a Permute.
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/Pass.h"

namespace passlens::passes {
namespace {

class ConstantLowering final : public Pass {
public:
  ConstantLowering()
      : Pass({"constant-lowering", "Defines each constant on the back end that reads it.", Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      Change change = context.rewriter.begin({module.id()}, "a constant belongs to the back end that reads it");
      for (const BagId id : module.all<Bag>()) {
        const std::optional<OperandLowerInfo>& info = module[id].lowerInfo;
        if (!module[id].isConstant() || !info || info->def_backends() == info->use_backends()) continue;
        if (!updaters(module, id).empty()) continue;  // The back end that claims to update it defines it too.
        change.update(id, [](Bag& bag) {
          bag.lowerInfo = OperandLowerInfo(bag.lowerInfo->use_backends(), bag.lowerInfo->use_backends());
        });
      }
      change.commit();
    }
  }
};

}  // namespace

const Pass& constantLowering() { return instanceOf<ConstantLowering>(); }

}  // namespace passlens::passes
