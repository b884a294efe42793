// Transpose(Transpose(x, p), q) becomes Transpose(x, r) with r[i] = p[q[i]], and one that moves no axis goes.
#include <algorithm>

#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

class CancelTransposes final : public OperationPass {
public:
  CancelTransposes()
      : OperationPass(
            {"cancel-transposes", "Merges transposes in a row, and removes those that move no axis.", Exactness::Exact},
            {OpKind::Transpose}) {}

  void callback(const Site<Instr>& site, const Operation& transpose) const override {
    const Module& module = site.module;
    std::optional<Producer> earlier = producerOf(module, transpose.input(0));
    if (earlier && (earlier->operation.kind != OpKind::Transpose || !isSteady(module, earlier->operation.input(0))))
      earlier.reset();
    std::optional<Permutation> axes = permutationOf(module, transpose);
    if (earlier) {
      const std::optional<Permutation> first = permutationOf(module, earlier->operation);
      if (!axes || !first || first->size() != axes->size()) return site.decline("a permutation is not constant");
      for (std::int64_t& axis : *axes) axis = (*first)[axis];
    }

    const ObjectId source = earlier ? earlier->operation.input(0) : transpose.input(0);
    const ObjectId result = transpose.outputs[0];
    const bool movesNothing = axes && std::ranges::is_sorted(*axes);
    const std::optional<std::string> obstacle =
        movesNothing ? obstacleToSkipping(module, source, result) : std::nullopt;
    if (!earlier && !movesNothing) return;
    if (!earlier && obstacle) return site.decline(*obstacle);

    const bool goes = movesNothing && !obstacle;
    Change change = site.begin(!goes     ? "the two transposes compose to " + shapeText(*axes)
                               : earlier ? "the two transposes undo each other"
                                         : "the transpose moves no axis");
    if (earlier) {
      Operation merged = transpose;
      merged.inputs = {source, addIntegerConstant(change, *axes, module[result].name + "/permutation")};
      rewire(change, site.id, merged, earlier->instr);
    }
    if (goes) skip(change, site.id, source, result);
    change.commit();
  }
};

}  // namespace

const Pass& cancelTransposes() { return instanceOf<CancelTransposes>(); }

}  // namespace passlens::passes
