#include "passes/quantize/TensorStatistics.h"

#include "core/ir/Queries.h"

namespace passlens::passes::quantize {
namespace {

/// A score that lies so far below the best of its row gets less weight than int16 can show.
constexpr float kSoftmaxReach = 12;

/// Outside of this, the operator's result no longer changes by as much as a step of int16.
Range responsiveRangeOf(OpKind kind) {
  // clang-format off
  switch (kind) {
    case OpKind::ReLU: return {0, INFINITY};
    case OpKind::ReLU6: return {0, 6};
    case OpKind::HardSwish: return {-3, INFINITY};
    case OpKind::GELU: return {-5, INFINITY};
    case OpKind::Logistic: return {-11, 11};
    case OpKind::Tanh: return {-6, 6};
    default: return {-INFINITY, INFINITY};
  }
  // clang-format on
}

}  // namespace

Tensor saturatedForReaders(const Module& module, ObjectId tensor, const Tensor& value) {
  const std::vector<EntityRef> uses = consumers(module, tensor);
  const std::optional<Operation> reader = uses.size() == 1 && !isOutput(module, module[tensor].bag)
                                              ? matchOperation(module, parent(module, uses[0]))
                                              : std::nullopt;
  if (!reader) return value;
  if (reader->kind == OpKind::Softmax && reader->attributes.real("beta") > 0 && value.rank() > 0) {
    const MatrixView scores = rowsOf(value, value.shape.back());
    DraftTensor floored(value.shape);
    const float reach = kSoftmaxReach / reader->attributes.real("beta");
    for (std::int64_t row = 0; row < scores.rows(); ++row)
      floored.rows(scores.cols()).row(row) = scores.row(row).max(scores.row(row).maxCoeff() - reach);
    return std::move(floored).finish();
  }
  const auto [low, high] = responsiveRangeOf(reader->kind);
  return std::isinf(low) ? value : tensorOf(value.shape, elementsOf(value).max(low).min(high));
}

TensorStatistics TensorStatistics::of(const Tensor& value, const Tensor& gradient, std::size_t sample,
                                      std::size_t samples, bool withChannels) {
  TensorStatistics statistics;
  const auto values = elementsOf(value);
  const float share = 1.0F / static_cast<float>(samples);
  statistics.range = ordinaryRangeOf(value.as<float>());
  statistics.samplesAtLow = statistics.samplesAtHigh = 1;
  statistics.samples = share;
  statistics.peaks = share * statistics.range.peak();
  statistics.squaredPeaks = statistics.peaks * statistics.range.peak();
  statistics.elements = share * static_cast<float>(value.count());
  statistics.energy = share * values.square().sum();
  statistics.hasHugeValues = !std::isfinite(statistics.energy);
  if (statistics.hasHugeValues) statistics.energy = share * (values.abs() < 1e15F).select(values.square(), 0).sum();
  statistics.sensitivity = share * elementsOf(gradient).square().sum();
  if (!withChannels) {
    statistics.histogram = ErrorHistogram(value.as<float>(), gradient.as<float>(), sample, share);
  } else if (value.rank() > 0) {
    const MatrixView x = rowsOf(value, value.shape.back());
    const MatrixView g = rowsOf(gradient, value.shape.back());
    statistics.channelPeaks = Matrix::Zero(2, x.cols());
    statistics.channelSensitivities = Row::Zero(x.cols());
    auto peaks = statistics.channelPeaks.row(sample % 2 == 0 ? 0 : 1);
    for (std::int64_t row = 0; row < x.rows(); ++row) {
      peaks = peaks.max(x.row(row).abs());
      statistics.channelSensitivities += share * g.row(row).square() * (x.row(row).abs() * 1e30F).min(1);
    }
  }
  return statistics;
}

void TensorStatistics::add(const TensorStatistics& sample) {
  const auto count = [](std::size_t& samples, float beyond) { samples = beyond > 0 ? 1 : samples + (beyond == 0); };
  count(samplesAtLow, range.low - sample.range.low);
  count(samplesAtHigh, sample.range.high - range.high);
  range = range.joinedWith(sample.range);
  hasHugeValues |= sample.hasHugeValues;
  samples += sample.samples;
  peaks += sample.peaks;
  squaredPeaks += sample.squaredPeaks;
  elements += sample.elements;
  energy += sample.energy;
  sensitivity += sample.sensitivity;
  histogram.add(sample.histogram);
  if (channelPeaks.size() != sample.channelPeaks.size()) {
    channelPeaks = sample.channelPeaks;
    channelSensitivities = sample.channelSensitivities;
  } else {
    channelPeaks = channelPeaks.max(sample.channelPeaks);
    channelSensitivities += sample.channelSensitivities;
  }
}

Tail TensorStatistics::tail() const {
  // The more the samples' peaks differ, the further the next may go.
  const double deviation = std::sqrt(std::max(squaredPeaks / samples - std::pow(peaks / samples, 2), 0.0));
  const float stretch = range.peak() > 0 ? static_cast<float>(2.5 * deviation / range.peak()) : 0;
  return {range,
          {samplesAtLow > 1 ? range.low : -INFINITY, samplesAtHigh > 1 ? range.high : INFINITY},
          std::clamp(stretch, 0.1F, 0.7F)};
}

void TensorStatistics::chooseGrids() {
  if (range.isEmpty()) range = {0, 0};
  bestInt8Grid = repeats ? Grid::forObserved(range, ElementType::Int8) : histogram.bestGrid(tail());
  // Where even int16 is coarse, as for the squares in a norm, most of its headroom is given up.
  constexpr double kNoticeableError = 1e-5;
  const bool isCoarse =
      !repeats && !hasHugeValues && errorOn(Grid::forObserved(range, ElementType::Int16)) > kNoticeableError;
  const float share = isCoarse ? 1.15F / kInt16Headroom : 1;
  bestInt16Range = {range.low * share, range.high * share};
}

double TensorStatistics::errorOn(const Grid& grid) const {
  // No grid has such values, and what their readers would make of smaller ones is not known.
  if (hasHugeValues) return 1;
  if (!repeats) return histogram.errorOn(grid, tail());
  return std::max(histogram.errorOn(grid, tail()), sensitivity * grid.step * grid.step / 12);
}

}  // namespace passlens::passes::quantize
