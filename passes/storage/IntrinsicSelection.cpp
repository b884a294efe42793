// A concatenation of features along their depth becomes the back end's own DepthConcat, which concat-lowering leaves
// whole. The old Eval loses its result and becomes free.
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

class IntrinsicSelection final : public OperationPass {
public:
  IntrinsicSelection()
      : OperationPass({"intrinsic-selection", "Replaces a concatenation along the depth by the intrinsic DepthConcat.",
                       Exactness::Exact},
                      {OpKind::Concatenation}) {}

  void callback(const Site<Instr>& site, const Operation& concatenation) const override {
    const Object* result = site.module.find(concatenation.outputs[0]);
    if (!result || !isa<FeatureObject>(*result) || concatenation.attributes.find("intrinsic")) return;
    if (const std::int64_t axis = concatenation.attributes.integer("axis"); axis != 3 && axis != -1) {
      return site.decline("it does not join along the depth");
    }
    Operation intrinsic = concatenation;
    intrinsic.attributes = intrinsic.attributes.with("intrinsic", Symbol{"DepthConcat"});
    Change change = site.begin("the back end joins features along the depth itself");
    change.update(site.id, [](Instr& instr) { std::get<Eval>(instr.body).results.clear(); });
    change.insertBefore(site.id, change.addEval(intrinsic));
    change.detach(site.id);
    change.commit();
  }
};

}  // namespace

const Pass& intrinsicSelection() { return instanceOf<IntrinsicSelection>(); }

}  // namespace passlens::passes
