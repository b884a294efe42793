// A BatchMatMul that broadcasts becomes one whose operands have the same batch, which GPUs demand.
//
// If the right operand is one matrix, as in attention with a single head of keys, the left one's matrices are stacked
// into one: [4,16,8] x [8,5] becomes [1,64,8] x [1,8,5]. Otherwise the operands are broadcast beforehand.
#include "core/ir/Data.h"
#include "passes/fitting/LowRankMoves.h"

namespace passlens::passes {
namespace {

Shape batchOf(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Shape withBatch(Shape batch, const Shape& shape) {
  batch.insert(batch.end(), shape.end() - 2, shape.end());
  return batch;
}

class MatchMatMulBatches final : public OperationPass {
public:
  MatchMatMulBatches()
      : OperationPass(
            {"match-matmul-batches", "Gives both operands of a BatchMatMul the same batch.", Exactness::Exact},
            {OpKind::BatchMatMul}) {}

  void callback(const Site<Instr>& site, const Operation& product) const override {
    const Module& module = site.module;
    const Object& left = module[product.input(0)];
    const Object& right = module[product.input(1)];
    if (left.rank() < 2 || right.rank() < 2 || batchOf(left.shape) == batchOf(right.shape)) return;
    if (right.rank() == 2 && isConstant(module, right)) return;  // Runtimes take it for a FullyConnected.
    if (const auto obstacle = obstacleToReshaping(module, product)) return site.decline(*obstacle);
    if (left.type != right.type) return site.decline("it quantises its input at run time, by batches");

    Change change = site.begin("its operands have different batches");
    Builder builder(change, site.id);
    Operation matched = product;
    Shape result = module[product.outputs[0]].shape;
    if (elementCount(batchOf(right.shape)) == 1 && !product.attributes.flag("adj_x")) {
      result = {1, elementCount(result) / result.back(), result.back()};
      matched.inputs = {builder.reshape(product.input(0), {1, result[1], left.shape.back()}),
                        builder.reshape(product.input(1), withBatch({1}, right.shape))};
    } else {
      for (ObjectId& input : matched.inputs) {
        const Shape own = paddedToRank(module[input].shape, result.size());
        const Shape full = withBatch(batchOf(result), own);
        input = builder.reshape(emitBroadcast(builder, input, own, full), full);
      }
    }
    builder.finishWith({builder.emitLike(product.outputs[0], matched, result)});
    change.commit();
  }
};

}  // namespace

const Pass& matchMatMulBatches() { return instanceOf<MatchMatMulBatches>(); }

}  // namespace passlens::passes
