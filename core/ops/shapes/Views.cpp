#include "core/ops/shapes/Views.h"

#include <algorithm>
#include <numeric>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/OperandChecks.h"
#include "core/support/Limits.h"

namespace passlens::shapes {
namespace {

View wholeView(const Shape& shape) { return {shape, shape, {0, denseStrides(shape)}}; }

void appendAxis(View& view, std::int64_t extent, std::int64_t stride) {
  view.shape.push_back(extent);
  view.walk.push_back(extent);
  view.layout.strides.push_back(stride);
}

void narrow(View& view, int axis, std::int64_t begin, std::int64_t size) {
  require(begin >= 0 && size >= 0 && begin + size <= view.shape[axis],
          "{} elements from index {} do not lie in axis {}, whose extent is {}", size, begin, axis, view.shape[axis]);
  view.layout.offset += begin * view.layout.strides[axis];
  view.shape[axis] = view.walk[axis] = size;
}

View sliceView(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const std::vector<std::int64_t> begin = boundedValues(call.input(1), input.rank(), "begin");
  const std::vector<std::int64_t> size = boundedValues(call.input(2), input.rank(), "size");
  View view = wholeView(input.shape);
  for (int axis = 0; axis < input.rank(); ++axis) {
    narrow(view, axis, begin[axis], size[axis] == -1 ? input.dim(axis) - begin[axis] : size[axis]);
  }
  return view;
}

/// Indices this far out are clamped to the axis anyway.
std::vector<std::int64_t> sliceIndices(const TensorRef& operand) {
  std::vector<std::int64_t> values = operand.integers();
  for (std::int64_t& value : values)
    value = std::clamp(value, -4 * limits::kTensorElements, 4 * limits::kTensorElements);
  return values;
}

View stridedSliceView(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const std::vector<std::int64_t> begins = sliceIndices(call.input(1));
  const std::vector<std::int64_t> ends = sliceIndices(call.input(2));
  const std::vector<std::int64_t> steps = sliceIndices(call.input(3));
  const int entries = static_cast<int>(std::min(begins.size(), limits::kRank));
  require(begins.size() == entries && ends.size() == entries && steps.size() == entries,
          "begin, end and strides have {}, {} and {} values", begins.size(), ends.size(), steps.size());
  const auto masked = [&](std::string_view mask, int entry) { return (call.attributes.integer(mask) >> entry) & 1; };

  int unmentioned = input.rank();
  for (int entry = 0; entry < entries; ++entry) {
    if (!masked("ellipsis_mask", entry) && !masked("new_axis_mask", entry)) --unmentioned;
  }
  require(unmentioned >= 0, "the slice names more axes than the {} of the input", input.rank());

  const std::vector<std::int64_t> strides = denseStrides(input.shape);
  View view;
  int axis = 0;
  const auto takeUnmentioned = [&] {
    for (; unmentioned > 0; --unmentioned, ++axis) appendAxis(view, input.shape[axis], strides[axis]);
  };
  for (int entry = 0; entry < entries; ++entry) {
    if (masked("ellipsis_mask", entry)) {
      takeUnmentioned();
      continue;
    }
    if (masked("new_axis_mask", entry)) {
      appendAxis(view, 1, 0);
      continue;
    }
    const std::int64_t extent = input.shape[axis];
    const std::int64_t step = steps[entry];
    require(step != 0, "the stride of axis {} is 0", axis);
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const std::int64_t highest = lowest + extent;
    const auto resolve = [&](std::int64_t index) {
      return std::clamp(index < 0 ? index + extent : index, lowest, highest);
    };
    const std::int64_t begin = masked("begin_mask", entry) ? (step > 0 ? lowest : highest) : resolve(begins[entry]);
    view.layout.offset += std::max<std::int64_t>(begin, 0) * strides[axis];
    if (masked("shrink_axis_mask", entry)) {
      require(begin >= 0 && begin < extent, "index {} is out of range for an extent of {}", begins[entry], extent);
    } else {
      const std::int64_t end = masked("end_mask", entry)
                                   ? (step > 0 ? highest : lowest)
                                   : resolve(ends[entry] + (call.attributes.flag("offset") ? begin : 0));
      const std::int64_t count = std::max<std::int64_t>(0, (end - begin + step + (step > 0 ? -1 : 1)) / step);
      appendAxis(view, count, (count > 1 ? step : 1) * strides[axis]);
    }
    ++axis;
  }
  takeUnmentioned();
  return view;
}

View reversedView(const OpCall& call) {
  View view = wholeView(call.input(0).shape);
  const std::vector<bool> reversed = listedAxes(call);
  for (std::size_t axis = 0; axis < reversed.size(); ++axis) {
    if (!reversed[axis] || view.shape[axis] == 0) continue;
    view.layout.offset += (view.shape[axis] - 1) * view.layout.strides[axis];
    view.layout.strides[axis] *= -1;
  }
  return view;
}

View broadcastView(const OpCall& call) {
  const Shape& from = call.input(0).shape;
  const Shape to = shapeValues(call.input(1));
  if (broadcastShape(from, to) != to) invalid("{} does not broadcast to {}", shapeText(from), shapeText(to));
  return {to, to, {0, broadcastStrides(from, to)}};
}

View tiledView(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const std::vector<std::int64_t> multiples = boundedValues(call.input(1), input.rank(), "the multiples");
  const std::vector<std::int64_t> strides = denseStrides(input.shape);
  View view;
  for (int axis = 0; axis < input.rank(); ++axis) {
    require(multiples[axis] >= 0, "the multiple {} is negative", multiples[axis]);
    view.shape.push_back(times(multiples[axis], input.shape[axis]));
    view.walk.insert(view.walk.end(), {multiples[axis], input.shape[axis]});
    view.layout.strides.insert(view.layout.strides.end(), {0, strides[axis]});
  }
  return view;
}

View blockView(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireRank(input, 4, "the input");
  const std::int64_t block = call.attributes.integer("block_size");
  require(block > 0, "the block size {} is not positive", block);
  const std::int64_t area = times(block, block);
  const auto [batch, height, width, depth] = std::array{input.dim(0), input.dim(1), input.dim(2), input.dim(3)};

  Shape split;
  Shape shape;
  if (call.kind == OpKind::SpaceToDepth) {
    require(height % block == 0 && width % block == 0, "blocks of {} do not divide {} by {}", block, height, width);
    split = {batch, height / block, block, width / block, block, depth};
    shape = {batch, height / block, width / block, times(depth, area)};
  } else {
    require(depth % area == 0, "blocks of {0} by {0} do not divide a depth of {1}", block, depth);
    split = {batch, height, width, block, block, depth / area};
    shape = {batch, times(height, block), times(width, block), depth / area};
  }
  require(elementCount(split) != kDynamic, "the block size {} is too large", block);
  View view = permutedView(split, std::array<std::int64_t, 6>{0, 1, 3, 2, 4, 5});
  view.shape = shape;
  return view;
}

std::vector<View> partViews(const Shape& shape, int axis, std::span<const std::int64_t> sizes) {
  std::vector<View> views;
  std::int64_t begin = 0;
  for (const std::int64_t size : sizes) {
    narrow(views.emplace_back(wholeView(shape)), axis, begin, size);
    begin += size;
  }
  require(begin == shape[axis], "{} parts with {} elements in all do not make up an extent of {}", sizes.size(), begin,
          shape[axis]);
  return views;
}

std::vector<View> splitViews(const OpCall& call) {
  const bool even = call.kind == OpKind::Split;
  const TensorRef& input = call.input(viewedSlot(call.kind));
  const int axis = resolveAxis(boundedValue(call.input(even ? 0 : 2), "the axis"), input.rank());
  const std::int64_t parts = call.attributes.integer("num_splits");
  require(parts > 0 && parts == std::ssize(call.outputs), "num_splits is {}, but there are {} outputs", parts,
          call.outputs.size());
  if (even) return partViews(input.shape, axis, std::vector(parts, input.dim(axis) / parts));

  std::vector<std::int64_t> sizes = boundedValues(call.input(1), parts, "the sizes");
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = input.dim(axis) - std::reduce(sizes.begin(), sizes.end()) - 1;
  }
  return partViews(input.shape, axis, sizes);
}

std::vector<View> unpackedViews(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const int axis = resolveAxis(call.attributes.integer("axis"), input.rank());
  std::vector<View> views = partViews(input.shape, axis, std::vector<std::int64_t>(call.outputs.size(), 1));
  for (View& view : views) {
    for (auto* list : {&view.shape, &view.walk, &view.layout.strides}) list->erase(list->begin() + axis);
  }
  return views;
}

}  // namespace

View permutedView(const Shape& shape, std::span<const std::int64_t> permutation) {
  require(permutation.size() == shape.size(), "the permutation has {} values, but the input has rank {}",
          permutation.size(), shape.size());
  const std::vector<std::int64_t> strides = denseStrides(shape);
  std::vector<bool> taken(shape.size());
  View view;
  for (const std::int64_t entry : permutation) {
    const int axis = resolveAxis(entry, static_cast<int>(shape.size()));
    require(!taken[axis], "the permutation names axis {} twice", axis);
    taken[axis] = true;
    appendAxis(view, shape[axis], strides[axis]);
  }
  return view;
}

std::vector<View> viewsOf(const OpCall& call) {
  switch (call.kind) {
    case OpKind::Slice:
      return {sliceView(call)};
    case OpKind::StridedSlice:
      return {stridedSliceView(call)};
    case OpKind::Transpose:
      return {permutedView(call.input(0).shape, call.input(1).integers())};
    case OpKind::ReverseV2:
      return {reversedView(call)};
    case OpKind::BroadcastTo:
      return {broadcastView(call)};
    case OpKind::Tile:
      return {tiledView(call)};
    case OpKind::SpaceToDepth:
    case OpKind::DepthToSpace:
      return {blockView(call)};
    case OpKind::Split:
    case OpKind::SplitV:
      return splitViews(call);
    case OpKind::Unpack:
      return unpackedViews(call);
    default:
      invalid("{} is not a view of its input", nameOf(call.kind));
  }
}

}  // namespace passlens::shapes
