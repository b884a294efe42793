#include <algorithm>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/OperandChecks.h"
#include "core/ops/shapes/ShapeRules.h"
#include "core/ops/shapes/Sweeps.h"

namespace passlens::shapes {
namespace {

void requireBias(const TensorRef& bias, std::int64_t channels) {
  if (bias) requireCount(bias, channels, "the bias");
}

void requireChannels(std::int64_t input, std::int64_t filter) {
  require(input == filter, "the input has {} channels, but the filter takes {}", input, filter);
}

void requireChannelValues(const TensorRef& values, std::int64_t channels, std::string_view what) {
  if (values.count() != 1) requireCount(values, channels, what);
}

Shape imageShape(const TensorRef& input, const Sweep2D& sweep, std::int64_t channels) {
  return {input.dim(0), sweep.outputHeight, sweep.outputWidth, channels};
}

/// The shape operand of a transposed convolution has no say in the batch or the channels.
InferredShapes agreedResult(const TensorRef& shapeOperand, Shape shape) {
  if (const Shape given = shapeValues(shapeOperand); given != shape) {
    invalid("the output shape is given as {}, but the input and the filter make it {}", shapeText(given),
            shapeText(shape));
  }
  return result(std::move(shape));
}

}  // namespace

InferredShapes same(const OpCall& call) { return result(call.input(0).shape); }

InferredShapes allAlike(const OpCall& call) {
  require(!call.inputs.empty(), "there are no inputs");
  for (const TensorRef& input : call.inputs) {
    requireShape(input, call.input(0).shape, "an input");
  }
  return same(call);
}

InferredShapes broadcast(const OpCall& call) {
  Shape shape;
  for (const TensorRef& input : call.inputs) shape = broadcastShape(shape, input.shape);
  return result(std::move(shape));
}

InferredShapes select(const OpCall& call) {
  // LiteRT lets single elements of any rank mix, and keeps the stored shape for them.
  const auto isSingle = [](const TensorRef& tensor) { return tensor.count() == 1; };
  if (std::ranges::all_of(call.inputs, isSingle) && isSingle(call.output())) return result(call.output().shape);
  if (call.kind == OpKind::SelectV2) return broadcast(call);

  const TensorRef& condition = call.input(0);
  const Shape& shape = call.input(1).shape;
  requireShape(call.input(2), shape, "the second choice");
  requireShape(condition, condition.rank() <= 1 ? axesOf(shape, 0, condition.rank()) : shape, "the condition");
  return result(shape);
}

InferredShapes biasAdd(const OpCall& call) {
  requireMinRank(call.input(0), 1, "the input");
  requireBias(call.input(1), call.input(0).dim(-1));
  return same(call);
}

InferredShapes lastAxis(const OpCall& call) {
  requireMinRank(call.input(0), 1, "the input");
  return same(call);
}

InferredShapes sameImage(const OpCall& call) {
  requireRank(call.input(0), 4, "the input");
  return same(call);
}

InferredShapes instanceNorm(const OpCall& call) {
  InferredShapes shapes = sameImage(call);
  requireChannelValues(call.input(1), call.input(0).dim(3), "gamma");
  requireChannelValues(call.input(2), call.input(0).dim(3), "beta");
  return shapes;
}

InferredShapes rmsNorm(const OpCall& call) {
  InferredShapes shapes = lastAxis(call);
  requireChannelValues(call.input(1), call.input(0).dim(-1), "gamma");
  return shapes;
}

InferredShapes rope(const OpCall& call) {
  InferredShapes shapes = sameImage(call);
  const TensorRef& input = call.input(0);
  require(input.dim(3) % 2 == 0, "the last axis has the odd extent {}", input.dim(3));
  for (const TensorRef* table : {&call.input(1), &call.input(2)}) {
    if (table->rank() == 0 || table->dim(-1) != input.dim(3) ||
        broadcastShape(input.shape, table->shape) != input.shape) {
      invalid("a table of shape {} does not fit an input of shape {}", shapeText(table->shape), shapeText(input.shape));
    }
  }
  return shapes;
}

InferredShapes convolution(const OpCall& call) {
  const Sweep2D sweep = sweepOf(call);
  const TensorRef& input = call.input(0);
  const TensorRef& filter = call.input(1);
  require(input.dim(3) > 0 && filter.dim(3) > 0 && input.dim(3) % filter.dim(3) == 0,
          "the input has {} channels, but the filter takes {}", input.dim(3), filter.dim(3));
  const std::int64_t groups = input.dim(3) / filter.dim(3);
  require(filter.dim(0) % groups == 0, "{} output channels do not divide into {} groups", filter.dim(0), groups);
  requireBias(call.input(2), filter.dim(0));
  return result(imageShape(input, sweep, filter.dim(0)));
}

InferredShapes depthwise(const OpCall& call) {
  const Sweep2D sweep = sweepOf(call);
  const TensorRef& input = call.input(0);
  const TensorRef& filter = call.input(1);
  require(filter.dim(0) == 1, "the first extent of the filter is {}, not 1", filter.dim(0));
  require(input.dim(3) > 0 && filter.dim(3) % input.dim(3) == 0,
          "the filter's {} channels are no multiple of the input's {}", filter.dim(3), input.dim(3));
  requireBias(call.input(2), filter.dim(3));
  return result(imageShape(input, sweep, filter.dim(3)));
}

InferredShapes transposedConvolution(const OpCall& call) {
  const Sweep2D sweep = transposedSweepOf(call);
  const bool builtin = call.kind == OpKind::TransposeConv;
  const TensorRef& input = call.input(builtin ? 2 : 0);
  const TensorRef& filter = call.input(1);
  requireChannels(input.dim(3), filter.dim(3));
  requireBias(call.input(builtin ? 3 : 2), filter.dim(0));
  Shape shape = imageShape(input, sweep, filter.dim(0));
  return builtin ? agreedResult(call.input(0), std::move(shape)) : result(std::move(shape));
}

InferredShapes convolution3D(const OpCall& call) {
  const Sweep3D sweep = sweep3DOf(call);
  const bool transposed = call.kind == OpKind::Conv3DTranspose;
  const TensorRef& input = call.input(transposed ? 2 : 0);
  const TensorRef& filter = call.input(1);
  requireChannels(input.dim(4), filter.dim(transposed ? 4 : 3));
  const std::int64_t channels = filter.dim(transposed ? 3 : 4);
  requireBias(call.input(transposed ? 3 : 2), channels);
  Shape shape{input.dim(0), sweep.output[0], sweep.output[1], sweep.output[2], channels};
  return transposed ? agreedResult(call.input(0), std::move(shape)) : result(std::move(shape));
}

InferredShapes fullyConnected(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const TensorRef& weights = call.input(1);
  requireRank(weights, 2, "the weights");
  const std::int64_t units = weights.dim(0);
  const std::int64_t depth = weights.dim(1);
  require(depth > 0 && input.count() % depth == 0, "{} input elements do not make rows of {}, which the weights take",
          input.count(), depth);
  requireBias(call.input(2), units);

  std::vector<Shape> shapes{{input.count() / depth, units}};
  if (call.attributes.flag("keep_num_dims")) {
    requireMinRank(input, 1, "the input");
    require(input.dim(-1) == depth, "the input has rows of {}, but the weights take {}", input.dim(-1), depth);
    shapes[0] = input.shape;
    shapes[0].back() = units;
  }
  if (call.outputs.size() > 1) shapes.push_back(call.output(1).isStatic() ? call.output(1).shape : input.shape);
  return shapes;
}

InferredShapes batchMatMul(const OpCall& call) {
  const TensorRef& lhs = call.input(0);
  const TensorRef& rhs = call.input(1);
  requireMinRank(lhs, 2, "the left operand");
  requireMinRank(rhs, 2, "the right operand");
  const bool adjointLeft = call.attributes.flag("adj_x");
  const bool adjointRight = call.attributes.flag("adj_y");
  const std::int64_t leftDepth = lhs.dim(adjointLeft ? -2 : -1);
  const std::int64_t rightDepth = rhs.dim(adjointRight ? -1 : -2);
  require(leftDepth == rightDepth, "rows of {} cannot be multiplied by columns of {}", leftDepth, rightDepth);
  return result(joined(broadcastShape(axesOf(lhs.shape, 0, lhs.rank() - 2), axesOf(rhs.shape, 0, rhs.rank() - 2)),
                       {lhs.dim(adjointLeft ? -1 : -2), rhs.dim(adjointRight ? -2 : -1)}));
}

InferredShapes pool(const OpCall& call) {
  const Sweep2D sweep = sweepOf(call);
  return result(imageShape(call.input(0), sweep, call.input(0).dim(3)));
}

InferredShapes mediaPipePool(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const Sweep2D sweep = mediaPipePoolOf(call).sweep;
  if (call.input(1)) requireShape(call.input(1), input.shape, "the indices");
  return std::vector(call.outputs.size(), imageShape(input, sweep, input.dim(3)));
}

InferredShapes resize(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireRank(input, 4, "the input");
  require(input.dim(1) > 0 && input.dim(2) > 0, "an empty image cannot be resized");
  const std::vector<std::int64_t> size = boundedValues(call.input(1), 2, "the size");
  require(size[0] > 0 && size[1] > 0, "the size {} by {} is not positive", size[0], size[1]);
  require(call.kind != OpKind::ResizeBilinear || !call.attributes.flag("align_corners") ||
              !call.attributes.flag("half_pixel_centers"),
          "align_corners and half_pixel_centers are both set");
  return result({input.dim(0), size[0], size[1], input.dim(3)});
}

InferredShapes reduce(const OpCall& call) {
  const std::vector<bool> reduced = listedAxes(call);
  const bool keepDims = call.attributes.flag("keep_dims");
  Shape shape;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis] || keepDims) shape.push_back(reduced[axis] ? 1 : call.input(0).shape[axis]);
  }
  return result(std::move(shape));
}

InferredShapes reduceWindow(const OpCall& call) {
  if (call.kind == OpKind::StablehloReduceWindow) {
    require(!call.outputs.empty() && call.inputs.size() == 2 * call.outputs.size(),
            "each result needs an input and an initial value");
  }
  for (std::size_t slot = 0; slot < call.outputs.size(); ++slot) {
    requireShape(call.input(slot), call.input(0).shape, "an input");
    requireCount(call.input(call.outputs.size() + slot), 1, "the initial value");
  }
  Shape shape;
  for (const WindowAxis& axis : windowAxesOf(call)) shape.push_back(axis.positions);
  return std::vector(call.outputs.size(), shape);
}

InferredShapes argReduce(const OpCall& call) {
  Shape shape = call.input(0).shape;
  const int axis = resolveAxis(boundedValue(call.input(1), "the axis"), call.input(0).rank());
  const bool emptyAxis = shape[axis] == 0;
  shape.erase(shape.begin() + axis);
  require(!emptyAxis || elementCount(shape) == 0, "axis {} is empty", axis);
  return result(std::move(shape));
}

InferredShapes cumsum(const OpCall& call) {
  const TensorRef& axis = call.input(1);
  requireCount(axis, 1, "the axis");
  if (axis.hasBytes) resolveAxis(boundedValue(axis, "the axis"), call.input(0).rank());
  return lastAxis(call);
}

}  // namespace passlens::shapes
