#include "passes/quantize/Ranges.h"

#include <Eigen/Core>

#include "core/ir/Queries.h"

namespace passlens::passes::quantize {
namespace {

/// Products of two or three scales must still be normal floats.
constexpr float kLeastStep = 1e-12F;

}  // namespace

Range ordinaryRangeOf(std::span<const float> values) {
  if (values.empty()) return {};
  const Eigen::Map<const Eigen::ArrayXf> all(values.data(), std::ssize(values));
  Range range{all.minCoeff(), all.maxCoeff()};
  if (range.peak() < kHugeValue && std::isfinite(all.sum())) return range;
  range = {};
  for (const float value : values) {
    if (std::abs(value) < kHugeValue) range = range.joinedWith({value, value});
  }
  return range;
}

Grid Grid::covering(const Range& range, ElementType type, bool isCentred) {
  const Range whole = range.joinedWith({0, 0});
  if (whole.peak() == 0) return {type, 1.0F / static_cast<float>(rangeOf(type).max)};
  const auto [least, most] = rangeOf(type);
  if (isCentred || type == ElementType::Int16) return {type, std::max(whole.peak() / most, kLeastStep)};
  const float step = std::max((whole.high - whole.low) / (most - least), kLeastStep);
  return {type, step,
          static_cast<std::int32_t>(std::clamp(least - std::llround(whole.low / step), 1LL * least, 1LL * most))};
}

Grid Grid::forObserved(const Range& range, ElementType type) {
  const float room = type == ElementType::Int16 ? kInt16Headroom : 1;
  return covering({range.low * room, range.high * room}, type);
}

Grid Grid::fixedFor(OpKind kind, ElementType type) {
  if (kind == OpKind::Cast) return {type};
  if (type == ElementType::Int16) return {type, 1.0F / 32768};
  if (kind == OpKind::LogSoftmax) return {type, 1.0F / 16, 127};
  return kind == OpKind::Logistic || kind == OpKind::Softmax ? Grid{type, 1.0F / 256, -128} : Grid{type, 1.0F / 128};
}

Range Grid::range() const { return {(rangeOf(type).min - zeroPoint) * step, (rangeOf(type).max - zeroPoint) * step}; }

TensorSpec Grid::specLike(const TensorSpec& tensor) const {
  return {type, tensor.shape, std::make_shared<Quantization>(Quantization{{step}, {zeroPoint}}), tensor.ranked};
}

std::optional<Range> notedRange(const Object& tensor) {
  const Quantization* noted = tensor.quantization.get();
  if (!noted || noted->min.size() != 1 || noted->max.size() != 1) return std::nullopt;
  const Range range{noted->min[0], noted->max[0]};
  return range.low <= range.high && range.peak() < kHugeValue ? std::optional(range) : std::nullopt;
}

std::optional<Grid> notedGrid(const Object& tensor, ElementType type) {
  const std::optional<Range> range = notedRange(tensor);
  if (!range) return std::nullopt;
  const Quantization& noted = *tensor.quantization;
  if (type == ElementType::Int8 && noted.scales.size() == 1 && noted.zeroPoints.size() == 1)
    return Grid{type, noted.scales[0], static_cast<std::int32_t>(noted.zeroPoints[0])};
  return Grid::forObserved(*range, type);
}

void noteRange(Editor& editor, ObjectId tensor, const Range& range, const std::optional<Grid>& int8Grid) {
  Quantization noted{.min = {range.low}, .max = {range.high}};
  if (int8Grid) {
    noted.scales = {int8Grid->step};
    noted.zeroPoints = {int8Grid->zeroPoint};
  }
  retype(editor, tensor, ElementType::Float32, std::make_shared<Quantization>(std::move(noted)));
}

void retype(Editor& editor, ObjectId tensor, ElementType type,
            const std::shared_ptr<const Quantization>& quantization) {
  const Module& module = editor.module();
  const BagId bag = module[tensor].bag;
  const auto edit = [&](View& view) {
    view.type = type;
    view.quantization = quantization;
  };
  if (module[bag].type != type) editor.update(bag, [&](Bag& storage) { storage.type = type; });
  editor.update(tensor, edit);
  for (const InputId input : inputsOn(module, bag)) editor.update(input, edit);
  for (const OutputId output : outputsOn(module, bag)) editor.update(output, edit);
}

}  // namespace passlens::passes::quantize
