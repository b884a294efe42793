// Reshape(Reshape(x)) becomes one Reshape of x, and a Reshape that keeps the shape goes. Squeeze and ExpandDims count.
#include <algorithm>

#include "core/ops/BuiltinOptions.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

class CancelReshapes final : public OperationPass {
public:
  CancelReshapes()
      : OperationPass(
            {"cancel-reshapes", "Merges reshapes in a row, and removes those that change nothing.", Exactness::Exact},
            {kReshapes.begin(), kReshapes.end()}) {}

  void callback(const Site<Instr>& site, const Operation& reshape) const override {
    const Module& module = site.module;
    const ObjectId result = reshape.outputs[0];
    std::optional<Producer> earlier = producerOf(module, reshape.input(0));
    if (earlier && (std::ranges::count(kReshapes, earlier->operation.kind) == 0 ||
                    !isSteady(module, earlier->operation.input(0)))) {
      earlier.reset();
    }
    const ObjectId source = earlier ? earlier->operation.input(0) : reshape.input(0);
    const bool changesNothing =
        module[result].isStatic() && module[source].isStatic() && module[source].shape == module[result].shape;
    const std::optional<std::string> obstacle =
        changesNothing ? obstacleToSkipping(module, source, result) : std::nullopt;
    if (!earlier && !changesNothing) return;
    if (!earlier && obstacle) return site.decline(*obstacle);
    if (earlier && module[source].isStatic() && !module[reshape.input(0)].isStatic())
      return site.decline("the shape between the two reshapes is known only at run time");
    // A Reshape's own -1 still means the same, unless an extent is 0.
    const bool keepsTarget = reshape.kind == OpKind::Reshape && module[source].count() != 0;
    if (!keepsTarget && !module[result].isStatic()) return site.decline("the shape of its result is dynamic");

    const bool goes = changesNothing && !obstacle;
    Change change = site.begin(!goes     ? "one reshape does the work of two"
                               : earlier ? "the two reshapes undo each other"
                                         : "the reshape keeps the shape " + shapeText(module[result].shape));
    if (earlier) {
      Operation merged = reshape;
      merged.inputs[0] = source;
      if (!keepsTarget) {
        const ObjectId target = addIntegerConstant(change, module[result].shape, module[result].name + "/shape");
        merged = {OpKind::Reshape, defaultAttributes(OpKind::Reshape), {source, target}, {result}};
      }
      rewire(change, site.id, merged, earlier->instr);
    }
    if (goes) skip(change, site.id, source, result);
    change.commit();
  }
};

}  // namespace

const Pass& cancelReshapes() { return instanceOf<CancelReshapes>(); }

}  // namespace passlens::passes
