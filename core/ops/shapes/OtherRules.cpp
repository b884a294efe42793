#include <algorithm>
#include <bit>
#include <cmath>

#include "core/ops/FlexMap.h"
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Detection.h"
#include "core/ops/shapes/OperandChecks.h"
#include "core/ops/shapes/ShapeRules.h"
#include "core/support/Limits.h"

namespace passlens::shapes {
namespace {

/// How many steps of `delta` it takes to get from `start` to `limit`.
template <class T>
std::int64_t rangeLength(T start, T limit, T delta) {
  require((delta > 0 && start <= limit) || (delta < 0 && start >= limit), "steps of {} do not lead from {} to {}",
          delta, start, limit);
  double length = 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = static_cast<std::uint64_t>(std::max(start, limit)) - std::min(start, limit);
    const std::uint64_t step = delta > 0 ? delta : 0 - static_cast<std::uint64_t>(delta);
    const std::uint64_t steps = distance / step + (distance % step != 0);
    length = static_cast<double>(steps);
  } else {
    length = std::ceil(std::abs((limit - start) / delta));
  }
  require(length <= limits::kTensorElements, "the range from {} to {} is too long", start, limit);
  return static_cast<std::int64_t>(length);
}

}  // namespace

DetectionOptions detectionOptionsOf(const OpCall& call) {
  const std::optional<Attributes> map = decodeFlexMap(call.attributes.text("custom_options"));
  require(map.has_value(), "the options are not a FlexBuffers map");
  const auto countOf = [&](std::string_view name) {
    const std::int64_t count = map->integer(name);
    require(count > 0 && count <= INT32_MAX, "the option {} is {}, but must be positive", name, count);
    return count;
  };
  const bool regular = map->flag("use_regular_nms");
  const DetectionOptions options{
      .maxDetections = countOf("max_detections"),
      .classesPerDetection = countOf("max_classes_per_detection"),
      .detectionsPerClass = regular && map->find("detections_per_class") ? countOf("detections_per_class") : 100,
      .classes = countOf("num_classes"),
      .regular = regular,
      .scoreThreshold = map->real("nms_score_threshold"),
      .overlapThreshold = map->real("nms_iou_threshold"),
      .yScale = map->real("y_scale"),
      .xScale = map->real("x_scale"),
      .heightScale = map->real("h_scale"),
      .widthScale = map->real("w_scale")};
  require(options.overlapThreshold > 0 && options.overlapThreshold <= 1, "nms_iou_threshold {} is not in (0, 1]",
          options.overlapThreshold);
  return options;
}

InferredShapes whenRun(const OpCall& /*call*/) { return std::nullopt; }

InferredShapes noResult(const OpCall& /*call*/) { return std::vector<Shape>{}; }

InferredShapes scalar(const OpCall& /*call*/) { return result({}); }

InferredShapes single(const OpCall& call) {
  // Writers disagree on the rank of a handle.
  const bool asStored = call.output().type == ElementType::Resource && call.output().count() == 1;
  return result(asStored ? call.output().shape : Shape{1});
}

InferredShapes shapeOf(const OpCall& call) { return result({call.input(0).rank()}); }

InferredShapes broadcastArgs(const OpCall& call) {
  for (const TensorRef& input : call.inputs) requireRank(input, 1, "a shape operand");
  return result({std::max(call.input(0).count(), call.input(1).count())});
}

InferredShapes givenShape(const OpCall& call) {
  if (call.input(1)) requireCount(call.input(1), 1, "the value");
  return result(shapeValues(call.input(0)));
}

InferredShapes range(const OpCall& call) {
  for (const TensorRef& input : call.inputs) {
    requireCount(input, 1, "an operand");
    require(input.type == call.input(0).type, "start, limit and delta differ in type");
  }
  if (call.input(0).type == ElementType::Float32) {
    const auto value = [&](int slot) { return *call.input(slot).data<float>(); };
    return result({rangeLength(value(0), value(1), value(2))});
  }
  const auto value = [&](int slot) { return call.input(slot).integers()[0]; };
  return result({rangeLength(value(0), value(1), value(2))});
}

InferredShapes multinomial(const OpCall& call) {
  const TensorRef& logits = call.input(0);
  requireRank(logits, 2, "the logits");
  require(logits.dim(1) > 0, "there are no classes to draw from");
  return result({logits.dim(0), boundedValue(call.input(1), "the sample count")});
}

InferredShapes randomBits(const OpCall& call) {
  const TensorRef& state = call.input(0);
  const std::int64_t longest = call.attributes.text("algorithm") == "THREEFRY" ? 2 : 3;
  require(state.count() >= 2 && state.count() <= longest, "a state of {} words does not fit the algorithm",
          state.count());
  require(call.output(1).isStatic(), "the shape of the output is not stored");
  return std::vector<Shape>{state.shape, call.output(1).shape};
}

InferredShapes topK(const OpCall& call) {
  requireMinRank(call.input(0), 1, "the input");
  Shape shape = call.input(0).shape;
  const std::int64_t k = boundedValue(call.input(1), "k");
  require(k <= shape.back(), "k is {}, but the last axis has only {} elements", k, shape.back());
  shape.back() = k;
  return std::vector<Shape>{shape, shape};
}

InferredShapes bucketize(const OpCall& call) {
  require(std::ranges::is_sorted(call.attributes.reals("boundaries")), "the boundaries are not sorted");
  return same(call);
}

InferredShapes suppression(const OpCall& call) {
  requireRank(call.input(1), 1, "the scores");
  requireShape(call.input(0), {call.input(1).count(), 4}, "the boxes");
  for (const TensorRef& setting : std::span(call.inputs).subspan(3)) requireCount(setting, 1, "a threshold");
  std::vector shapes(call.outputs.size(), Shape{boundedValue(call.input(2), "max_output_size")});
  shapes.back() = {};
  return shapes;
}

InferredShapes detection(const OpCall& call) {
  const DetectionOptions options = detectionOptionsOf(call);
  const TensorRef& boxes = call.input(0);
  const TensorRef& scores = call.input(1);
  requireRank(boxes, 3, "the boxes");
  requireRank(scores, 3, "the scores");
  const std::int64_t anchors = boxes.dim(1);
  requireShape(boxes, {1, anchors, std::max<std::int64_t>(4, boxes.dim(2))}, "the boxes");
  requireShape(scores, {1, anchors, std::max(options.classes, scores.dim(2))}, "the scores");
  requireShape(call.input(2), {anchors, 4}, "the anchors");
  const std::int64_t count = times(options.maxDetections, options.classesPerDetection);
  return std::vector<Shape>{{1, count, 4}, {1, count}, {1, count}, {1}};
}

InferredShapes rfft2D(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireMinRank(input, 2, "the input");
  const std::vector<std::int64_t> lengths = boundedValues(call.input(1), 2, "fft_length");
  for (const std::int64_t length : lengths) {
    require(length > 0 && std::has_single_bit<std::uint64_t>(length), "fft_length {} is not a power of two", length);
  }
  return result(joined(axesOf(input.shape, 0, input.rank() - 2), {lengths[0], lengths[1] / 2 + 1}));
}

InferredShapes lshProjection(const OpCall& call) {
  const TensorRef& seeds = call.input(0);
  const TensorRef& input = call.input(1);
  requireRank(seeds, 2, "the hash seeds");
  require(seeds.dim(1) <= 32, "a hash of {} bits does not fit into 32", seeds.dim(1));
  require(input.rank() > 0 && input.dim(0) > 0, "the input has no rows");
  if (call.input(2)) requireShape(call.input(2), {input.dim(0)}, "the weights");
  const std::string_view type = call.attributes.text("type");
  require(type == "SPARSE" || type == "DENSE", "the projection is neither SPARSE nor DENSE");
  return result({type == "SPARSE" ? seeds.dim(0) : seeds.count()});
}

InferredShapes tableFind(const OpCall& call) {
  require(call.input(2).count() > 0, "there is no default value");
  return result(call.input(1).shape);
}

InferredShapes tableImport(const OpCall& call) {
  requireShape(call.input(2), call.input(1).shape, "the values");
  return noResult(call);
}

}  // namespace passlens::shapes
