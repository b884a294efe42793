// y = Concatenation(a, b) becomes one Shuffle for each part, into its place in y's bag. So does Pack.
#include <algorithm>

#include "core/ops/shapes/Axes.h"
#include "passes/storage/SettledShapes.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

constexpr std::array kJoins{OpKind::Concatenation, OpKind::Pack};

/// Parts that take turns cannot be written in place, so their Shuffles are only worth having if they are cheap.
bool isBetterAsKernel(const Object& result, std::int64_t turns) {
  constexpr std::int64_t kMostTurns = 256;
  return turns > kMostTurns || (turns > 1 && isWorthThreads({result.shape}, result.type));
}

std::optional<std::string> obstacleToLowering(const Module& module, const Operation& join, SettledShapes& settled) {
  if (join.attributes.find("intrinsic")) return "it is an intrinsic of the back end";
  if (auto obstacle = settled.obstacle(module, join.inputs, join.outputs)) return obstacle;
  const Object& result = module[join.outputs[0]];
  if (!std::ranges::all_of(join.inputs, [&](ObjectId part) { return sameQuantization(module[part], result); })) {
    return "a part is quantised differently from the result";
  }
  if (!stridedForm(result.layout, result.shape)) return "the layout of its result has no strides";
  return std::nullopt;
}

void lowerConcatenation(const Site<Instr>& site, SettledShapes& settled) {
  const Module& module = site.module;
  const std::optional<Operation> join = matchOneOf(site, kJoins);
  if (!join) return;
  if (const auto obstacle = obstacleToLowering(module, *join, settled)) return site.decline(*obstacle);
  const Object& result = module[join->outputs[0]];
  const int axis = shapes::resolveAxis(join->attributes.integer("axis"), result.rank());
  if (const std::int64_t turns = shapes::splitAt(result.shape, axis).outer;
      join->inputs.size() > 1 && isBetterAsKernel(result, turns)) {
    return site.decline(fmt::format("its parts take turns {} times, so none can be written in place", turns));
  }

  Change change =
      site.begin(fmt::format("each of its {} parts has a fixed place along axis {}", join->inputs.size(), axis));
  Layout::Strided rest = *stridedForm(result.layout, result.shape);
  for (const ObjectId id : join->inputs) {
    const Object& part = module[id];
    const bool hasAxis = part.rank() == result.rank();
    Layout::Strided place = rest;
    if (!hasAxis) place.strides.erase(place.strides.begin() + axis);
    rest.offset += (hasAxis ? part.shape[axis] : 1) * rest.strides[axis];
    if (part.count() == 0) continue;
    const Shuffle shuffle{part.bag, result.bag, {simplified({part.shape, {place}, part.layout})}};
    change.insertBefore(site.id, change.add(Instr{shuffle}));
  }
  change.erase(site.id);
  change.commit();
}

class ConcatLowering final : public Pass {
public:
  ConcatLowering()
      : Pass({"concat-lowering", "Turns a concatenation into a Shuffle for each part.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    SettledShapes settled(context);
    forEachInstr(context, [&](const Site<Instr>& site) { lowerConcatenation(site, settled); });
  }
};

}  // namespace

const Pass& concatLowering() { return instanceOf<ConcatLowering>(); }

}  // namespace passlens::passes
