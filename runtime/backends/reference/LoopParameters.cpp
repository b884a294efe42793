#include "runtime/backends/reference/LoopParameters.h"

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Detection.h"
#include "core/ops/shapes/Indexing.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/support/Error.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference {

Steps stepsOf(const Shape& shape, std::span<const std::int64_t> firstStrides,
              std::span<const std::int64_t> secondStrides) {
  if (elementCount(shape) == 0) return {{{0, 0, 0}}};
  std::vector<loops::Step> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const loops::Step axis{shape[i], firstStrides[i], secondStrides.empty() ? 0 : secondStrides[i]};
    if (axis.extent == 1) continue;
    if (!axes.empty() && axes.back().first == axis.first * axis.extent &&
        axes.back().second == axis.second * axis.extent) {
      axes.back() = {axes.back().extent * axis.extent, axis.first, axis.second};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, 0, 0});
  return {axes};
}

Steps broadcastSteps(const Shape& whole, const Shape& first, const Shape& second) {
  return stepsOf(whole, shapes::broadcastStrides(first, whole), shapes::broadcastStrides(second, whole));
}

loops::Window windowOf(const OpCall& call) {
  const bool isTransposed = call.kind == OpKind::TransposeConv || call.kind == OpKind::Convolution2DTransposeBias;
  const Sweep2D sweep = isTransposed ? shapes::transposedSweepOf(call) : sweepOf(call);
  const Shape& input = call.input(call.kind == OpKind::TransposeConv ? 2 : 0).shape;
  const Shape& output = call.output().shape;
  return {
      {input[1], output[1], sweep.window.height, sweep.stride.vertical, sweep.dilation.vertical, sweep.padding.top},
      {input[2], output[2], sweep.window.width, sweep.stride.horizontal, sweep.dilation.horizontal, sweep.padding.left},
      input[3],
      output[3],
      isTransposed};
}

std::int64_t leastDivisorOf(const OpCall& call) {
  const Window2D window = sweepOf(call).window;
  if (call.attributes.text("divisor") != "Static") return 1;
  // Any greater divisor gives the same integers, and could overflow.
  return isFloat(call.output().type) ? window.height * window.width
                                     : std::min(window.height * window.width, std::int64_t{1} << 46);
}

ReductionSteps reductionStepsOf(const OpCall& call) {
  Shape kept = call.input(0).shape;
  Shape folded = kept;
  const std::vector<std::int64_t> strides = denseStrides(kept);
  const std::vector<bool> isFolded = shapes::listedAxes(call);
  for (std::size_t axis = 0; axis < kept.size(); ++axis) (isFolded[axis] ? kept : folded)[axis] = 1;
  return {stepsOf(kept, strides), stepsOf(folded, strides), elementCount(folded)};
}

loops::QuantizedMean quantizedMeanOf(const OpCall& call) {
  const std::int64_t count = reductionStepsOf(call).count;
  return {-count * checkedZeroPoint(call.input(0)),
          meanMultiplier(call.input(0), call.output(), call.kind == OpKind::Mean ? count : 1),
          outputStage(call.output())};
}

loops::Int8Sum int8SumOf(const OpCall& call) {
  const float factor = call.input(0).scale() / call.output().scale();
  require(std::isfinite(factor), "a quantisation scale is zero or not finite");
  const float offset =
      static_cast<float>(-checkedZeroPoint(call.input(0))) * factor * static_cast<float>(reductionStepsOf(call).count);
  return {0, factor, offset, outputStage(call.output())};
}

loops::Sampler samplerOf(const OpCall& call, int axis) {
  return {call.input(0).dim(axis), call.output().dim(axis), call.attributes.flag("align_corners"),
          call.attributes.flag("half_pixel_centers")};
}

loops::Resize resizeOf(const OpCall& call) {
  return {call.output().dim(0), samplerOf(call, 1), samplerOf(call, 2), call.output().dim(3)};
}

GatherParameters gatherParametersOf(const OpCall& call, std::int64_t elementBytes) {
  const std::size_t dataSlot = call.kind == OpKind::EmbeddingLookup ? 1 : 0;
  const Shape& shape = call.input(dataSlot).shape;
  const auto [batchAxes, axis] = call.kind == OpKind::Gather ? shapes::gatherAxesOf(call) : shapes::GatherAxes();
  const std::int64_t vectorLength = call.kind == OpKind::GatherND ? call.input(1).dim(-1) : 1;
  const std::int64_t slabs = elementCount(shapes::axesOf(shape, 0, axis));
  const std::int64_t slice = elementCount(shapes::axesOf(shape, axis + vectorLength));
  return {{slabs, elementCount(shapes::axesOf(shape, batchAxes, axis)), call.output().count() / slabs / slice,
           vectorLength, shape.data() + axis, slice * elementBytes},
          dataSlot,
          1 - dataSlot};
}

loops::Detector detectorOf(const OpCall& call) {
  const shapes::DetectionOptions options = shapes::detectionOptionsOf(call);
  return {call.input(2).count() / 4,
          call.input(0).dim(2),
          call.input(1).dim(2),
          options.classes,
          options.maxDetections,
          options.classesPerDetection,
          options.detectionsPerClass,
          options.regular,
          options.scoreThreshold,
          options.overlapThreshold,
          options.yScale,
          options.xScale,
          options.heightScale,
          options.widthScale};
}

}  // namespace passlens::runtime::reference
