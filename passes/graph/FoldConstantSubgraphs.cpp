// `fold-constants` looks at one operator at a time, and stops where the model would grow. But a whole computation may
// end smaller than it began, as where a ViT resizes its position embeddings. This folds it all, or none of it.
#include <set>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Walks.h"
#include "passes/graph/ConstantEvaluation.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

constexpr std::uint64_t kMostIntermediateBytes = 64'000'000;

/// The operators whose results follow from constants alone, and are small enough to compute now.
std::set<InstrId> constantOperators(const Module& module) {
  std::set<InstrId> found;
  for (const InstrId instr : module.program()) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    if (!operation || !isPure(module, instr) || operation->kind == OpKind::Dequantize ||
        operation->kind == OpKind::Densify)
      continue;
    const auto isKnown = [&](ObjectId input) {
      return !input || isPlainConstant(module, input) || found.contains(producer(module, input));
    };
    const auto canBeConstant = [&](ObjectId result) {
      return result && ownsItsBag(module, result) && !isOutput(module, module[result].bag) &&
             module[module[result].bag].bytes().value_or(UINT64_MAX) <= kMostIntermediateBytes;
    };
    if (std::ranges::all_of(operation->inputs, isKnown) && std::ranges::all_of(operation->outputs, canBeConstant))
      found.insert(instr);
  }
  return found;
}

/// Takes out of `pending` those that share a tensor with `first`, or with one another.
std::set<InstrId> takeConnected(const Module& module, InstrId first, std::set<InstrId>& pending) {
  std::set<InstrId> connected;
  for (std::vector<InstrId> next{first}; !next.empty();) {
    const InstrId instr = next.back();
    next.pop_back();
    if (pending.erase(instr) == 0) continue;
    connected.insert(instr);
    for (const std::vector<ObjectId>& objects : {objectsRead(module, instr), objectsWritten(module, instr)}) {
      for (const ObjectId object : objects) {
        // Unrelated operators share their small constants.
        if (isConstant(module, object) && module[object].count() < 64) continue;
        next.push_back(producer(module, object));
        for (const EntityRef use : consumers(module, object)) next.push_back(parent(module, use));
      }
    }
  }
  return connected;
}

/// The bytes of the results that others read, less those of the constants that nothing else does.
std::int64_t growthByFolding(const Module& module, const std::set<InstrId>& instrs) {
  std::set<ObjectId> objects;
  for (const InstrId instr : instrs) {
    for (const std::vector<ObjectId>& each : {objectsRead(module, instr), objectsWritten(module, instr)})
      objects.insert(each.begin(), each.end());
  }
  std::int64_t growth = 0;
  for (const ObjectId object : objects) {
    const bool isReadElsewhere = std::ranges::any_of(
        consumers(module, object), [&](EntityRef use) { return !instrs.contains(parent(module, use)); });
    const auto bytes = static_cast<std::int64_t>(*module[module[object].bag].bytes());
    growth += isConstant(module, object) ? (isReadElsewhere ? 0 : -bytes) : (isReadElsewhere ? bytes : 0);
  }
  return growth;
}

class FoldConstantSubgraphs final : public Pass {
public:
  FoldConstantSubgraphs()
      : Pass({"fold-constant-subgraphs",
              "Computes connected constant operators if the model is no larger after them all.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::set<InstrId> pending = constantOperators(module);
      if (pending.empty()) continue;
      std::set<InstrId> folded;
      forEachInstr(context, module, [&](const Site<Instr>& site) {
        if (pending.contains(site.id)) {
          std::set<InstrId> connected = takeConnected(module, site.id, pending);
          const std::int64_t growth = growthByFolding(module, connected);
          if (growth > 0) return site.decline("the model would grow by " + sizeText(growth));
          folded.merge(connected);
        }
        if (!folded.contains(site.id)) return;
        const Operation operation = matchOperation(module, site.id).value();
        if (const OpCall call = callOf(module, operation); hasConstantInputs(call))
          foldOperation(site, operation, call,
                        "it is part of a constant computation that ends no larger than it began");
      });
    }
  }
};

}  // namespace

const Pass& foldConstantSubgraphs() { return instanceOf<FoldConstantSubgraphs>(); }

}  // namespace passlens::passes
