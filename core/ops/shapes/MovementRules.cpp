#include <algorithm>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/OperandChecks.h"
#include "core/ops/shapes/Reshape.h"
#include "core/ops/shapes/ShapeRules.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/ops/shapes/Views.h"

namespace passlens::shapes {
namespace {

std::int64_t countWithoutZeros(Shape shape) {
  std::erase(shape, 0);
  return elementCount(shape);
}

Shape paddedShape(const OpCall& call) {
  Shape shape = call.input(0).shape;
  const std::vector<AxisPadding> paddings = paddingsOf(call);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = paddings[axis].paddedExtent(shape[axis]);
  return shape;
}

std::vector<std::int64_t> blockOf(const OpCall& call) {
  require(call.input(1).count() < call.input(0).rank(), "the block has more axes than the input has after its batch");
  std::vector<std::int64_t> block = boundedValues(call.input(1), call.input(1).count(), "the block shape");
  if (elementCount(block) <= 0) invalid("the block shape {} is not positive or too large", shapeText(block));
  return block;
}

}  // namespace

Shape requestedShape(const OpCall& call) {
  const TensorRef& operand = call.input(1);
  const std::span<const std::int64_t> option = call.attributes.integers("new_shape");
  // LiteRT heeds only an int32 operand; ONE takes int64 too.
  if (operand && operand.rank() == 1 &&
      (operand.type == ElementType::Int32 || (operand.type == ElementType::Int64 && option.empty()))) {
    return operand.integers();
  }
  const bool oldScalar = option.size() == 1 && option[0] == 0;
  return oldScalar ? Shape{} : Shape(option.begin(), option.end());
}

InferredShapes reshape(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const Shape requested = requestedShape(call);
  Shape shape = requested;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const bool onlyInputIsEmpty = input.count() == 0 && elementCount(shape) != 0;
    *open = onlyInputIsEmpty ? 0 : countWithoutZeros(input.shape) / countWithoutZeros(shape);
  }
  if (elementCount(shape) != input.count()) {
    invalid("{} cannot be reshaped to {}", shapeText(input.shape), shapeText(requested));
  }
  return result(std::move(shape));
}

InferredShapes squeeze(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const std::span<const std::int64_t> axes = call.attributes.integers("squeeze_dims");
  std::vector<bool> droppable(input.rank(), axes.empty());
  for (const std::int64_t entry : axes) {
    const int axis = resolveAxis(entry, input.rank());
    require(input.shape[axis] == 1, "axis {} has the extent {}, not 1", axis, input.shape[axis]);
    droppable[axis] = true;
  }
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!droppable[axis] || input.shape[axis] != 1) shape.push_back(input.shape[axis]);
  }
  return result(std::move(shape));
}

InferredShapes expandDims(const OpCall& call) {
  Shape shape = call.input(0).shape;
  shape.insert(shape.begin() + resolveAxis(boundedValue(call.input(1), "the axis"), call.input(0).rank() + 1), 1);
  return result(std::move(shape));
}

InferredShapes bitcast(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const auto from = static_cast<std::int64_t>(bytesOf(input.type));
  const auto to = static_cast<std::int64_t>(bytesOf(call.output().type));
  require(from > 0 && to > 0, "the bits of {} cannot be read as {}", nameOf(input.type), nameOf(call.output().type));
  Shape shape = input.shape;
  if (from > to) {
    shape.push_back(from / to);
  } else if (from < to) {
    require(!shape.empty() && shape.back() == to / from, "the last axis must have the extent {}", to / from);
    shape.pop_back();
  }
  return result(std::move(shape));
}

InferredShapes view(const OpCall& call) {
  std::vector<Shape> shapes;
  for (View& part : viewsOf(call)) shapes.push_back(std::move(part.shape));
  return shapes;
}

InferredShapes concatenation(const OpCall& call) {
  require(!call.inputs.empty(), "there are no inputs");
  // Scalars are joined as if each were a list of one.
  const auto shapeOfPart = [](const TensorRef& input) { return input.rank() == 0 ? Shape{1} : input.shape; };
  Shape shape = shapeOfPart(call.input(0));
  const int axis = resolveAxis(call.attributes.integer("axis"), static_cast<int>(shape.size()));
  std::int64_t total = 0;
  for (const TensorRef& input : call.inputs) {
    const Shape part = shapeOfPart(input);
    if (part.size() == shape.size()) shape[axis] = part[axis];
    if (part != shape) {
      invalid("{} and {} cannot be joined along axis {}", shapeText(call.input(0).shape), shapeText(part), axis);
    }
    total += part[axis];
  }
  shape[axis] = total;
  return result(std::move(shape));
}

InferredShapes pack(const OpCall& call) {
  Shape shape = allAlike(call)->front();
  const int axis = resolveAxis(call.attributes.integer("axis"), call.input(0).rank() + 1);
  shape.insert(shape.begin() + axis, std::ssize(call.inputs));
  return result(std::move(shape));
}

InferredShapes pad(const OpCall& call) {
  const TensorRef& value = call.input(call.kind == OpKind::StablehloPad ? 1 : 2);
  if (value) requireCount(value, 1, "the padding value");
  return result(paddedShape(call));
}

InferredShapes mirrorPad(const OpCall& call) {
  const Shape& shape = call.input(0).shape;
  const std::int64_t skipped = call.attributes.text("mode") == "REFLECT" ? 1 : 0;
  const std::vector<AxisPadding> paddings = paddingsOf(call);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t amount = std::max(paddings[axis].before, paddings[axis].after);
    require(amount == 0 || amount <= shape[axis] - skipped, "an extent of {} is too small to mirror {} elements",
            shape[axis], amount);
  }
  return result(paddedShape(call));
}

InferredShapes spaceToBatch(const OpCall& call) {
  const std::vector<std::int64_t> block = blockOf(call);
  Shape shape = paddedShape(call);
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    require(shape[axis + 1] % block[axis] == 0, "blocks of {} do not divide a padded extent of {}", block[axis],
            shape[axis + 1]);
    shape[axis + 1] /= block[axis];
  }
  shape[0] = times(shape[0], elementCount(block));
  return result(std::move(shape));
}

InferredShapes batchToSpace(const OpCall& call) {
  const std::vector<std::int64_t> block = blockOf(call);
  const std::vector<std::int64_t> crops = boundedValues(call.input(2), 2 * block.size(), "the crops");
  for (const std::int64_t crop : crops) require(crop >= 0, "the crop {} is negative", crop);
  Shape shape = call.input(0).shape;
  const std::int64_t blockCount = elementCount(block);
  require(shape[0] % blockCount == 0, "blocks of {} do not divide a batch of {}", blockCount, shape[0]);
  shape[0] /= blockCount;
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    shape[axis + 1] = times(shape[axis + 1], block[axis]) - crops[2 * axis] - crops[2 * axis + 1];
  }
  return result(std::move(shape));
}

InferredShapes reverseSequence(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const int batchAxis = resolveAxis(call.attributes.integer("batch_dim"), input.rank());
  require(resolveAxis(call.attributes.integer("seq_dim"), input.rank()) != batchAxis,
          "seq_dim and batch_dim are the same axis");
  requireShape(call.input(1), {input.dim(batchAxis)}, "the lengths");
  return same(call);
}

InferredShapes updateSlice(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const TensorRef& update = call.input(1);
  if (!std::ranges::equal(update.shape, input.shape, std::less_equal())) {
    invalid("an update of shape {} does not fit into {}", shapeText(update.shape), shapeText(input.shape));
  }
  requireCount(call.input(2), input.rank(), "the start indices");
  return same(call);
}

InferredShapes matrixDiag(const OpCall& call) {
  const TensorRef& diagonal = call.input(0);
  requireMinRank(diagonal, 1, "the diagonal");
  return result(joined(diagonal.shape, {diagonal.dim(-1)}));
}

InferredShapes matrixSetDiag(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireMinRank(input, 2, "the input");
  const std::int64_t matrices = elementCount(axesOf(input.shape, 0, input.rank() - 2));
  requireCount(call.input(1), matrices * std::min(input.dim(-2), input.dim(-1)), "the diagonal");
  return same(call);
}

}  // namespace passlens::shapes
