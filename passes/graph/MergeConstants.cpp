// Constants with equal bytes, type, shape and quantisation become one.
#include <algorithm>
#include <unordered_map>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"
#include "passes/graph/SampleHash.h"

namespace passlens::passes {
namespace {

/// Beyond this many constants that differ only in how they read the same bytes, the search would become quadratic.
constexpr std::size_t kMostReadings = 256;

void merge(const Site<Object>& site, std::vector<ObjectId>& earlier) {
  const Module& module = site.module;
  const Object& object = module[site.id];
  const auto twin = std::ranges::find_if(earlier, [&](ObjectId id) {
    return sameSpec(module[id], object) && module[id].kind == object.kind &&
           module[module[id].bag].data == module[object.bag].data;
  });
  if (twin == earlier.end()) {
    if (!earlier.empty())
      site.decline("it has the bytes of " + describe(module, earlier[0]) + ", but another type, shape or quantisation");
    if (earlier.size() < kMostReadings) earlier.push_back(site.id);
    return;
  }
  Change change = site.begin("it equals " + describe(module, *twin));
  change.replaceUses(site.id, *twin);
  dropUnused(change, {&site.id, 1});
  change.commit();
}

class MergeConstants final : public Pass {
public:
  MergeConstants()
      : Pass({"merge-constants", "Keeps one of the constants with equal bytes, type, shape and quantisation.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      const auto dataOf = [&](ObjectId id) -> const Bytes& { return module[module[id].bag].data; };
      std::vector<std::pair<ObjectId, std::uint64_t>> samples;
      std::unordered_map<std::uint64_t, int> alike;
      for (const ObjectId id : module.all<Object>()) {
        if (isPlainConstant(module, id)) ++alike[samples.emplace_back(id, sampleHash(dataOf(id))).second];
      }
      std::unordered_map<std::uint64_t, std::vector<ObjectId>> byHash;
      for (const auto& [id, sample] : samples) {
        throwIfStopped(context.stop);
        if (alike[sample] > 1) merge({context, module, id}, byHash[dataOf(id).hash()]);
      }
    }
  }
};

}  // namespace

const Pass& mergeConstants() { return instanceOf<MergeConstants>(); }

}  // namespace passlens::passes
