// A slice of everything, a padding of nothing, a concatenation of one tensor, a cast to the same type and the like go.
#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

bool changesNothing(const Module& module, const Operation& move) {
  const Object& x = module[move.input(0)];
  const Object& result = module[move.outputs[0]];
  if (x.type != result.type || x.ranked != result.ranked || x.shape != result.shape) return false;
  const auto isAll = [&](std::size_t slot, std::int64_t wanted) {
    const std::optional<Shape> values = constantIntegers(module, move.input(slot));
    return values && std::ranges::count(*values, wanted) == std::ssize(*values);
  };
  switch (move.kind) {
    case OpKind::Cast:
      return true;
    case OpKind::Concatenation:
      return move.inputs.size() == 1 && !hasOtherActivation(move);
    case OpKind::Tile:
      return isAll(1, 1);
    case OpKind::BroadcastTo:
      return x.isStatic() && constantIntegers(module, move.input(1)) == x.shape;
    case OpKind::StridedSlice:
      return takesEverything(module, move);
    case OpKind::Slice: {
      const std::optional<Shape> size = constantIntegers(module, move.input(2));
      const auto isWhole = [](std::int64_t taken, std::int64_t extent) { return taken == -1 || taken == extent; };
      return isAll(1, 0) && size && std::ranges::equal(*size, x.shape, isWhole);
    }
    default:
      return isAll(1, 0);
  }
}

class RemoveNeedlessMoves final : public OperationPass {
public:
  RemoveNeedlessMoves()
      : OperationPass({"remove-needless-moves",
                       "Removes slices, paddings, tilings, broadcasts, concatenations and casts that change nothing.",
                       Exactness::Exact},
                      {OpKind::Slice, OpKind::StridedSlice, OpKind::Pad, OpKind::PadV2, OpKind::MirrorPad, OpKind::Tile,
                       OpKind::BroadcastTo, OpKind::Concatenation, OpKind::Cast}) {}

  void callback(const Site<Instr>& site, const Operation& move) const override {
    if (!move.input(0) || !changesNothing(site.module, move)) return;
    if (const auto obstacle = obstacleToSkipping(site.module, move.input(0), move.outputs[0]))
      return site.decline(*obstacle);
    Change change = site.begin(fmt::format("{} gives its input back", nameOf(move.kind)));
    skip(change, site.id, move.input(0), move.outputs[0]);
    change.commit();
  }
};

}  // namespace

const Pass& removeNeedlessMoves() { return instanceOf<RemoveNeedlessMoves>(); }

}  // namespace passlens::passes
