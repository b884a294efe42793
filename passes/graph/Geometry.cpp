#include "passes/graph/Geometry.h"

#include <algorithm>

#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Views.h"

namespace passlens::passes {
namespace {

/// Of each result; none unless the shapes and arguments are known.
std::vector<shapes::View> viewsOf(const Module& module, const Operation& operation) {
  const OpCall call = callOf(module, operation);
  return inferShapes(call) ? shapes::viewsOf(call) : std::vector<shapes::View>();
}

}  // namespace

std::optional<Permutation> permutationOf(const Module& module, const Operation& operation) {
  if (operation.kind != OpKind::Transpose) return std::nullopt;
  std::optional<Permutation> axes = constantIntegers(module, operation.input(1));
  if (!axes) return axes;
  for (std::int64_t& axis : *axes) axis += axis < 0 ? std::ssize(*axes) : 0;
  Permutation sorted = *axes;
  std::ranges::sort(sorted);
  for (std::int64_t i = 0; i < std::ssize(sorted); ++i) {
    if (sorted[i] != i) return std::nullopt;
  }
  const Object& input = module[operation.input(0)];
  return !input.ranked || input.rank() == std::ssize(*axes) ? axes : std::nullopt;
}

std::optional<Shape> reducedAxes(const Module& module, const Operation& reduction) {
  std::optional<Shape> axes = constantIntegers(module, reduction.input(1));
  const Object& input = module[reduction.input(0)];
  if (!axes || !input.ranked) return std::nullopt;
  for (std::int64_t& axis : *axes) {
    if (axis < -input.rank() || axis >= input.rank()) return std::nullopt;
    if (axis < 0) axis += input.rank();
  }
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return axes;
}

bool isPerChannel(const TensorSpec& constant, std::int64_t channels) {
  return constant.count() == 1 || (constant.count() == channels && constant.shape.back() == channels);
}

bool broadcastsInto(const TensorSpec& constant, const TensorSpec& x) {
  if (constant.rank() == 0) return true;
  return x.ranked && constant.rank() <= x.rank() &&
         std::equal(constant.shape.begin(), constant.shape.end(), x.shape.end() - constant.rank(),
                    [](std::int64_t own, std::int64_t target) { return own == 1 || own == target; });
}

std::optional<Box> boxOf(const Module& module, ObjectId object) {
  constexpr std::array kCuts{OpKind::Slice, OpKind::StridedSlice, OpKind::Split, OpKind::SplitV};
  const std::optional<Operation> cut = matchOperation(module, producer(module, object));
  if (!cut || std::ranges::count(kCuts, cut->kind) == 0) return std::nullopt;
  const std::vector<shapes::View> views = viewsOf(module, *cut);
  if (views.empty()) return std::nullopt;
  const shapes::View& view = views.at(std::ranges::find(cut->outputs, object) - cut->outputs.begin());
  Box box{cut->input(shapes::viewedSlot(cut->kind)), {}, view.shape};
  const Shape& whole = module[box.source].shape;
  if (box.size.size() != whole.size() || elementCount(box.size) == 0 || !isSteady(module, box.source))
    return std::nullopt;
  const Shape strides = denseStrides(whole);
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    box.begin.push_back(view.layout.offset / strides[axis] % whole[axis]);
    if (box.size[axis] > 1 && view.layout.strides[axis] != strides[axis]) return std::nullopt;
    if (box.begin[axis] + box.size[axis] > whole[axis]) return std::nullopt;
  }
  return box;
}

bool takesEverything(const Module& module, const Operation& slice) {
  if (module[slice.outputs[0]].count() != module[slice.input(0)].count()) return false;
  const std::vector<shapes::View> views = viewsOf(module, slice);
  return !views.empty() && elementCount(views[0].shape) == module[slice.input(0)].count() &&
         Layout{views[0].layout}.contiguousOffset(views[0].walk) == 0;
}

}  // namespace passlens::passes
