// y:BCHW = Op(x:BCHW) becomes s <- x; t = Op(s); y <- t, with s and t in BHWC. A constant kernel is reordered to NHWC
// once, for all the convolutions that share it.
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

bool isInOtherLayout(const Object& object) {
  return (isa<FeatureObject>(object) || isa<KernelObject>(object)) && !object.layout.isDense();
}

void convert(const Site<Instr>& site) {
  const Module& module = site.module;
  for (const ObjectId id : objectsWhere(module, site.id, isInOtherLayout)) {
    const bool kernel = isa<KernelObject>(module[id]);
    Change change = site.begin(
        fmt::format("{} is {}, not {}", describe(module, id), layoutName(module[id]), kernel ? "NHWC" : "BHWC"));
    if (!(kernel && makeDenseConstant(change, id)) && !passThroughDense(change, site.id, id)) {
      site.decline("it updates the variable in place");
    }
    change.commit();
  }
}

class DataLayoutConversion final : public Pass {
public:
  DataLayoutConversion()
      : Pass({"data-layout-conversion", "Makes every operator compute in BHWC and NHWC.", Exactness::Exact}) {}

  void run(PassContext& context) const override { forEachInstr(context, convert); }
};

}  // namespace

const Pass& dataLayoutConversion() { return instanceOf<DataLayoutConversion>(); }

}  // namespace passlens::passes
