// x' = Permute(x); g(x') becomes g(x) where both back ends use host memory: one borrows the other's tensor.
#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "passes/Walks.h"
#include "passes/graph/Dataflow.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/lowering/LowerInfoUpdater.h"

namespace passlens::passes {
namespace {

const char* findObstacle(const Module& module, const Object& from, ObjectId into) {
  const BagId result = module[into].bag;
  const auto isOnHost = [&](BagId bag) { return usesHostMemory(ownerOf(module, bag).value_or(kBuiltinBackend)); };
  if (!isOnHost(from.bag) || !isOnHost(result)) return "it moves bytes between host and device";
  if (!ownsItsBag(module, into) || !sameSpec(from, module[into])) return "its result is part of a larger bag";
  if (module[from.bag].role == BagRole::Variable) return "its source is a variable";
  if (!isOutput(module, result)) return isKernelOperand(from) ? nullptr : "its source is strided or not aligned";
  if (module[from.bag].isConstant() || isInput(module, from.bag) || isOutput(module, from.bag)) {
    return "the output would share its bag with a constant, an input or another output";
  }
  return coversBag(module, from) ? nullptr : "the output is only part of the source's bag";
}

class PermutationElimination final : public Pass {
public:
  PermutationElimination()
      : Pass({"permutation-elimination", "Removes the Permutes between back ends that share host memory.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      LowerInfoUpdater lowerInfo(context.rewriter, module);
      forEachInstr(context, module, [&](const Site<Instr>& site) { eliminate(site, lowerInfo); });
    }
  }

private:
  static void eliminate(const Site<Instr>& site, LowerInfoUpdater& lowerInfo) {
    const Module& module = site.module;
    if (!isPermute(module[site.id])) return;
    const auto [from, into] = cast<Copy>(module[site.id]);
    if (const char* obstacle = findObstacle(module, module[from], into)) return site.decline(obstacle);

    const BagId source = module[from].bag;
    const std::vector<OutputId> outputs = outputsOn(module, module[into].bag);
    Change change =
        site.begin(outputs.empty() ? "both back ends use host memory" : "the producer can write the output itself");
    for (const OutputId output : outputs) {
      change.update(output, [&](Output& claim) { claim.bag = source; });
      lowerInfo.addRead(change, source, kBuiltinBackend);
    }
    for (const EntityRef consumer : consumers(module, into)) {
      if (const auto backend = backendOfConsumer(module, consumer)) lowerInfo.addRead(change, source, *backend);
    }
    lowerInfo.removeRead(change, source, kBuiltinBackend);
    change.replaceUses(into, from);
    eraseWithOperands(change, site.id);
    lowerInfo.commit(change);
  }
};

}  // namespace

const Pass& permutationElimination() { return instanceOf<PermutationElimination>(); }

}  // namespace passlens::passes
