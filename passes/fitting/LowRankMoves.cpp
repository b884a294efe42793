#include "passes/fitting/LowRankMoves.h"

#include <algorithm>
#include <numeric>

namespace passlens::passes {
namespace {

std::int64_t productOf(const Shape& shape, std::size_t begin, std::size_t end) {
  return elementCount(std::span(shape).subspan(begin, end - begin));
}

/// Takes one axis out of a transpose.
void removeAxis(Shape& shape, Permutation& permutation, std::int64_t axis) {
  shape.erase(shape.begin() + axis);
  std::erase(permutation, axis);
  for (std::int64_t& other : permutation) other -= other > axis ? 1 : 0;
}

/// Drops unit axes, and merges neighbours that stay neighbours, as long as the rank is too high.
void simplifyTranspose(Shape& shape, Permutation& permutation) {
  for (std::int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) removeAxis(shape, permutation, axis);
  }
  while (std::ssize(shape) > kMostFittedRank) {
    const auto pair = std::ranges::adjacent_find(permutation, [](auto a, auto b) { return a + 1 == b; });
    if (pair == permutation.end()) return;
    shape[*pair] *= shape[*pair + 1];
    removeAxis(shape, permutation, *pair + 1);
  }
}

ObjectId emitOneTranspose(Builder& builder, ObjectId source, const Shape& shape, const Permutation& permutation) {
  const Shape padded = paddedToRank(shape, kMostFittedRank);
  const std::int64_t added = kMostFittedRank - std::ssize(shape);
  Permutation axes;
  Shape result;
  for (std::int64_t i = 0; i < kMostFittedRank; ++i) {
    axes.push_back(i < added ? i : permutation[i - added] + added);
    result.push_back(padded[axes.back()]);
  }
  return builder.emitLike(
      source, operationOf(OpKind::Transpose, {builder.reshape(source, padded), builder.integers(axes)}), result);
}

}  // namespace

std::optional<std::string> obstacleToReshaping(const Module& module, const Operation& operation) {
  for (const std::vector<ObjectId>* objects : {&operation.inputs, &operation.outputs}) {
    for (const ObjectId id : *objects) {
      if (!id && objects == &operation.outputs) return "one of its results is left out";
      if (!id) continue;
      const Object& object = module[id];
      if (!object.isStatic()) return "a shape is dynamic; give the model's inputs fixed shapes";
      if (object.count() == 0) return "a tensor is empty";
      const bool isKeptAsItIs = operation.kind == OpKind::FullyConnected && id != operation.input(0);
      if (!isKeptAsItIs && (object.isPerChannel() || bytesOf(object.type) == 0))
        return "a tensor is quantised per channel, or its elements are not whole bytes";
    }
  }
  return std::nullopt;
}

Shape paddedToRank(Shape shape, std::size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

std::vector<RoleAxis> mergedAxes(std::vector<RoleAxis> axes, int rank) {
  std::erase_if(axes, [](const RoleAxis& axis) { return axis.extent == 1 && axis.role == 0; });
  while (std::ssize(axes) > rank) {
    const auto pair = std::ranges::adjacent_find(axes, {}, &RoleAxis::role);
    if (pair == axes.end()) return axes;
    pair->extent *= (pair + 1)->extent;
    axes.erase(pair + 1);
  }
  axes.insert(axes.begin(), rank - axes.size(), RoleAxis{});
  return axes;
}

AxisFrame AxisFrame::around(const Shape& shape, std::int64_t axis) {
  std::vector<RoleAxis> axes(shape.size());
  for (std::int64_t i = 0; i < std::ssize(shape); ++i) axes[i] = {shape[i], i == axis ? 1U : 0U};
  AxisFrame frame{{1}};
  for (const RoleAxis& merged : mergedAxes(std::move(axes), kMostFittedRank - 1)) {
    if (merged.role != 0) frame.axis = std::ssize(frame.shape);
    frame.shape.push_back(merged.extent);
  }
  return frame;
}

Shape AxisFrame::withExtent(std::int64_t extent) const {
  Shape changed = shape;
  changed[axis] = extent;
  return changed;
}

ObjectId emitSlice(Builder& builder, ObjectId source, const Shape& shape, std::int64_t axis, std::int64_t begin,
                   std::int64_t count, std::int64_t step) {
  if (count == shape[axis] && step == 1) return source;
  const AxisFrame frame = AxisFrame::around(shape, axis);
  const ObjectId framed = builder.reshape(source, frame.shape);
  if (step < 0) {
    // GPUs slice only forwards.
    Shape indices;
    for (std::int64_t i = 0; i < count; ++i) indices.push_back(begin + i * step);
    return builder.emitLike(source,
                            operationOf(OpKind::Gather, {framed, builder.integers(indices)}, {{"axis", frame.axis}}),
                            frame.withExtent(count));
  }
  Shape begins(kMostFittedRank, 0);
  begins[frame.axis] = begin;
  Operation slice = operationOf(step == 1 ? OpKind::Slice : OpKind::StridedSlice, {framed, builder.integers(begins)});
  slice.inputs.push_back(builder.integers(frame.withExtent(step == 1 ? count : begin + (count - 1) * step + 1)));
  if (step != 1) {
    Shape steps(kMostFittedRank, 1);
    steps[frame.axis] = step;
    slice.inputs.push_back(builder.integers(steps));
  }
  return builder.emitLike(source, slice, frame.withExtent(count));
}

ObjectId emitTranspose(Builder& builder, ObjectId source, Shape shape, Permutation permutation) {
  for (;;) {
    simplifyTranspose(shape, permutation);
    if (std::ranges::is_sorted(permutation)) return source;
    if (std::ssize(shape) <= kMostFittedRank) return emitOneTranspose(builder, source, shape, permutation);

    // Rank 4 is enough to bring one axis to its place: [placed, passed, axis, rest] becomes [placed, axis, passed,
    // rest].
    const std::int64_t place = permutation[0] == 0 ? 1 : 0;
    const std::int64_t axis = permutation[place];
    const Shape blocks{productOf(shape, 0, place), productOf(shape, place, axis), shape[axis],
                       productOf(shape, axis + 1, shape.size())};
    source = emitOneTranspose(builder, source, blocks, {0, 2, 1, 3});
    std::rotate(shape.begin() + place, shape.begin() + axis, shape.begin() + axis + 1);
    for (std::int64_t& other : permutation) other = other == axis ? place : other + (other >= place && other < axis);
  }
}

ObjectId emitBroadcast(Builder& builder, ObjectId source, Shape from, const Shape& to) {
  for (std::int64_t axis = std::ssize(from) - 1; axis >= 0; --axis) {
    if (from[axis] == to[axis]) continue;
    const AxisFrame frame = AxisFrame::around(from, axis);
    const Shape result = frame.withExtent(to[axis]);
    source = builder.emitLike(
        source, operationOf(OpKind::BroadcastTo, {builder.reshape(source, frame.shape), builder.integers(result)}),
        result);
    from[axis] = to[axis];
  }
  return source;
}

ObjectId emitView(Builder& builder, ObjectId source, const shapes::View& view) {
  Shape shape = builder.module()[source].shape;
  const Shape strides = denseStrides(shape);

  // Each axis of the walk either repeats, or steps along the one axis of the source that its stride falls in.
  Shape counts(shape.size(), 1);
  Shape steps(shape.size(), 1);
  Shape unrepeated(view.walk.size(), 1);
  Permutation permutation;
  for (std::size_t i = 0; i < view.walk.size(); ++i) {
    const std::int64_t stride = view.layout.strides[i];
    if (view.walk[i] == 1 || stride == 0) continue;
    const auto found = std::ranges::find_if(strides, [&](std::int64_t own) { return own <= std::abs(stride); });
    const std::int64_t axis = found - strides.begin();
    counts[axis] = unrepeated[i] = view.walk[i];
    steps[axis] = stride / strides[axis];
    permutation.push_back(axis);
  }
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const std::int64_t begin = view.layout.offset / strides[axis] % shape[axis];
    source = emitSlice(builder, source, shape, axis, begin, counts[axis], steps[axis]);
    shape[axis] = counts[axis];
    if (counts[axis] == 1) permutation.push_back(axis);
  }
  return emitBroadcast(builder, emitTranspose(builder, source, shape, permutation), unrepeated, view.walk);
}

}  // namespace passlens::passes
