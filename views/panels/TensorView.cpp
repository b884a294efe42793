#include "views/panels/TensorView.h"

#include <cmath>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "views/Theme.h"

namespace passlens::views {
namespace {

constexpr int kWrap = 10;
constexpr std::int64_t kElementsBetweenChecks = 1 << 16;
constexpr std::int64_t kMostLines = 1 << 22;  // Qt's views keep a record for each row and column.

}  // namespace

TensorStatistics statisticsOf(const ElementReader& elements, const std::stop_token& stop) {
  const Tensor& tensor = elements.tensor();
  const std::int64_t count = isNumeric(tensor.type) ? tensor.count() : 0;
  const std::optional<IntegerRange> range = tensor.isQuantized() ? std::optional(rangeOf(tensor.type)) : std::nullopt;
  TensorStatistics result;
  std::int64_t finite = 0;
  double squares = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    if (index % kElementsBetweenChecks == 0) throwIfStopped(stop);
    const double value = elements[index];
    result.nans += std::isnan(value);
    result.infinities += std::isinf(value);
    result.zeros += value == 0;
    if (range) {
      const std::int64_t stored = storedInteger(tensor.type, tensor.data.data(), index);
      result.saturated += stored == range->min || stored == range->max;
    }
    if (!std::isfinite(value)) continue;
    result.min = finite ? std::min(result.min, value) : value;
    result.max = finite ? std::max(result.max, value) : value;
    const double step = value - result.mean;
    result.mean += step / ++finite;
    squares += step * (value - result.mean);
  }
  result.deviation = finite ? std::sqrt(squares / finite) : 0;
  if (finite == 0) return result;

  const bool hasAxis =
      tensor.isPerChannel() && tensor.quantization->axis >= 0 && tensor.quantization->axis < tensor.rank();
  const int axis = hasAxis ? tensor.quantization->axis : tensor.rank() - 1;
  const std::int64_t channels = axis < 0 ? 1 : tensor.shape[axis];
  const std::int64_t stride = axis < 0 ? 1 : denseStrides(tensor.shape)[axis];
  result.channelRanges.assign(std::min<std::int64_t>(channels, TensorStatistics::kBins), {result.max, result.min});
  for (std::int64_t index = 0; index < count; ++index) {
    if (index % kElementsBetweenChecks == 0) throwIfStopped(stop);
    const double value = elements[index];
    const double share = result.max > result.min ? (value - result.min) / (result.max - result.min) : 0.5;
    if (!std::isfinite(value) || !std::isfinite(share)) continue;
    auto& [least, greatest] =
        result.channelRanges[index / stride % channels * std::ssize(result.channelRanges) / channels];
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    ++result.histogram[std::min(TensorStatistics::kBins - 1, static_cast<int>(share * TensorStatistics::kBins))];
  }
  return result;
}

void SliceModel::setSlice(const ElementReader& elements, const std::vector<std::int64_t>& slice) {
  beginResetModel();
  elements_ = elements;
  const Shape& shape = elements.tensor().shape;
  const std::vector<std::int64_t> strides = denseStrides(shape);
  std::vector<std::size_t> free;
  first_ = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (slice[axis] == kFree) free.push_back(axis);
    if (slice[axis] != kFree) first_ += slice[axis] * strides[axis];
  }
  const std::int64_t across = free.empty() ? 1 : shape[free.back()];
  columnStride_ = free.empty() ? 0 : strides[free.back()];
  wrappedCount_ = free.size() < 2 ? across : -1;
  rowStride_ = isWrapped() ? kWrap * columnStride_ : strides[free[0]];
  rows_ = static_cast<int>(std::min(isWrapped() ? (across + kWrap - 1) / kWrap : shape[free[0]], kMostLines));
  columns_ = static_cast<int>(std::min(across, isWrapped() ? kWrap : kMostLines));
  if (elements.tensor().count() <= 0) rows_ = columns_ = 0;
  endResetModel();
}

std::int64_t SliceModel::elementAt(int row, int column) const {
  return isWrapped() && row * kWrap + column >= wrappedCount_ ? -1 : first_ + row * rowStride_ + column * columnStride_;
}

QVariant SliceModel::data(const QModelIndex& index, int role) const {
  const std::int64_t element = index.isValid() ? elementAt(index.row(), index.column()) : -1;
  if (element < 0) return {};
  if (role == Qt::TextAlignmentRole) return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
  const bool isReal = elements_.dequantises() || isFloat(elements_.tensor().type);
  if (role == Qt::DisplayRole && isReal) return QString::number(elements_[element], 'g', 5);
  if (role != Qt::DisplayRole && role != Qt::ToolTipRole) return {};
  const QString stored = qt(elementText(elements_.tensor(), element));
  return role == Qt::DisplayRole ? stored : "<p>" + stored.toHtmlEscaped() + "</p>";
}

QVariant SliceModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (role == Qt::TextAlignmentRole) return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
  if (role != Qt::DisplayRole) return {};
  if (!isWrapped()) return section;
  return orientation == Qt::Vertical ? QString::number(section * kWrap) : QString("+%1").arg(section);
}

}  // namespace passlens::views
