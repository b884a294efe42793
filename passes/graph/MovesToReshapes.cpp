// An operator that leaves the elements in their order becomes a Reshape, which moves nothing and can merge with others.
#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

bool keepsOrder(const Module& module, const Operation& move) {
  if (move.kind == OpKind::Pack) return move.inputs.size() == 1;
  if (move.kind == OpKind::Unpack) return move.outputs.size() == 1;
  if (move.kind == OpKind::StridedSlice) return takesEverything(module, move);
  const Object& x = module[move.input(0)];
  std::optional<Permutation> axes = permutationOf(module, move);
  if (!axes || !x.ranked) return false;
  std::erase_if(*axes, [&](std::int64_t axis) { return x.shape[axis] == 1; });
  return std::ranges::is_sorted(*axes);
}

class MovesToReshapes final : public OperationPass {
public:
  MovesToReshapes()
      : OperationPass(
            {"moves-to-reshapes",
             "Turns a Transpose, StridedSlice, Pack or Unpack that only moves, adds or drops axes of extent 1 "
             "into a Reshape.",
             Exactness::Exact},
            {OpKind::Transpose, OpKind::StridedSlice, OpKind::Pack, OpKind::Unpack}) {}

  void callback(const Site<Instr>& site, const Operation& move) const override {
    if (!keepsOrder(site.module, move)) return;
    const Object& result = site.module[move.outputs[0]];
    const std::ptrdiff_t unknown = std::ranges::count(result.shape, kDynamic);
    if (!result.ranked || unknown > 1 || (unknown == 1 && std::ranges::count(result.shape, 0) > 0))
      return site.decline("a Reshape can work out only one dynamic extent");
    if (!sameQuantization(site.module[move.input(0)], result))
      return site.decline("its result is quantised differently from its input");

    Change change = site.begin(fmt::format("{} leaves the elements in their order", nameOf(move.kind)));
    Builder builder(change, site.id);
    builder.finish(operationOf(OpKind::Reshape, {move.input(0), builder.integers(result.shape)}));
    change.commit();
  }
};

}  // namespace

const Pass& movesToReshapes() { return instanceOf<MovesToReshapes>(); }

}  // namespace passlens::passes
