// a@B1 = ReLU(x); y = Sqrt(b@B1) becomes a@B1 = ReLU(x); y = Sqrt(a), which joins operators into def-use chains.
#include <algorithm>

#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

bool isUnifiable(const Object& object) {
  return isa<FeatureObject>(object) && (object.layout.isDense() || layoutName(object) == "BCHW");
}

/// Those with a Def come first, and so are the ones that stay.
std::vector<ObjectId> featuresOn(const Module& module, BagId bag) {
  std::vector<ObjectId> features = dependent_objects(module, bag);
  std::erase_if(features, [&](ObjectId id) { return !isUnifiable(module[id]); });
  std::stable_partition(features.begin(), features.end(),
                        [&](ObjectId id) { return static_cast<bool>(producer(module, id)); });
  return features;
}

class FeatureUnification final : public OperandPass {
public:
  FeatureUnification()
      : OperandPass(
            {"feature-unification", "Merges the features that show one bag in the same way.", Exactness::Exact}) {}

  void callback(const Site<Bag>& site) const override {
    const Module& module = site.module;
    std::vector<ObjectId> kept;
    for (const ObjectId id : featuresOn(module, site.id)) {
      const auto twin = std::ranges::find_if(kept, [&](ObjectId other) {
        return module[other].layout == module[id].layout && sameSpec(module[other], module[id]);
      });
      if (twin == kept.end()) {
        kept.push_back(id);
      } else if (producer(module, id)) {
        site.decline("two of its features are alike, but each has a producer");
      } else {
        Change change = site.begin(fmt::format("{} shows the same as {}", label(id), describe(module, *twin)));
        change.replaceUses(id, *twin);
        // Blockwise quantisation may still name it.
        if (module.entity().edgesTo(id).empty()) change.destroy(id);
        change.commit();
      }
    }
  }
};

}  // namespace

const Pass& featureUnification() { return instanceOf<FeatureUnification>(); }

}  // namespace passlens::passes
