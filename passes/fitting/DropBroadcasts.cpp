// Add(BroadcastTo(x), y) becomes Add(x, y), and likewise for every operator that broadcasts its operands by itself.
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/fitting/LowRankMoves.h"
#include "passes/fitting/OperatorSets.h"

namespace passlens::passes {
namespace {

class DropBroadcasts final : public OperationPass {
public:
  DropBroadcasts()
      : OperationPass({"drop-broadcasts", "Removes a BroadcastTo before an operator that broadcasts by itself.",
                       Exactness::Exact}) {}

  void callback(const Site<Instr>& site, const Operation& reader) const override {
    if (!broadcastsOperands(reader.kind)) return;
    for (std::size_t slot = 0; slot < reader.inputs.size(); ++slot) bypass(site, slot);
  }

private:
  static void bypass(const Site<Instr>& site, std::size_t slot) {
    const Module& module = site.module;
    Operation reader = matchOperation(module, site.id).value();
    const std::optional<Producer> broadcast = producerOf(module, reader.inputs[slot]);
    if (!broadcast || broadcast->operation.kind != OpKind::BroadcastTo) return;
    const ObjectId source = broadcast->operation.input(0);
    const Object& result = module[reader.outputs[0]];
    if (!isSteady(module, source)) return site.decline("the broadcast reads a variable, which may change in between");
    if (!sameQuantization(module[source], module[reader.inputs[slot]]))
      return site.decline("the broadcast's result is quantised differently from its input");
    if (result.rank() > kMostFittedRank)
      return site.decline("many runtimes broadcast only up to rank 4; run reduce-rank first");

    reader.inputs[slot] = source;
    const InferredShapes shapes = inferShapes(callOf(module, reader));
    if (!shapes || !result.isStatic()) return site.decline("a shape is dynamic; give the model's inputs fixed shapes");
    if (shapes->at(0) != result.shape)
      return site.decline("its result would shrink without the broadcast, which replace-broadcasts can rewrite");

    Change change = site.begin(fmt::format("{} broadcasts its operands by itself", nameOf(reader.kind)));
    rewire(change, site.id, reader, broadcast->instr);
    change.commit();
  }
};

}  // namespace

const Pass& dropBroadcasts() { return instanceOf<DropBroadcasts>(); }

}  // namespace passlens::passes
