// Gather(x, indices) becomes Reshape(Gather(x, Reshape(indices))), because GPUs take only a plain list of indices.
#include "passes/fitting/LowRankMoves.h"

namespace passlens::passes {
namespace {

class FlattenGatherIndices final : public OperationPass {
public:
  FlattenGatherIndices()
      : OperationPass(
            {"flatten-gather-indices", "Gives a Gather indices of rank 1, and reshapes its result.", Exactness::Exact},
            {OpKind::Gather}) {}

  void callback(const Site<Instr>& site, const Operation& gather) const override {
    const Module& module = site.module;
    const Object& indices = module[gather.input(1)];
    if (indices.rank() == 1) return;
    if (const auto obstacle = obstacleToReshaping(module, gather)) return site.decline(*obstacle);
    if (gather.attributes.integer("batch_dims") != 0) return site.decline("each batch has indices of its own");

    Shape shape = module[gather.input(0)].shape;
    const std::int64_t axis = gather.attributes.integer("axis");
    shape.at(axis < 0 ? axis + std::ssize(shape) : axis) = indices.count();
    Change change = site.begin("the indices can be read as one list");
    Builder builder(change, site.id);
    Operation flat = gather;
    flat.inputs[1] = builder.reshape(gather.input(1), {indices.count()});
    builder.finishWith({builder.emitLike(gather.outputs[0], flat, shape)});
    change.commit();
  }
};

}  // namespace

const Pass& flattenGatherIndices() { return instanceOf<FlattenGatherIndices>(); }

}  // namespace passlens::passes
