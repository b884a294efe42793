#include "views/panels/TensorPictures.h"

#include <QPainter>
#include <algorithm>
#include <cmath>

#include "core/tensor/TensorValues.h"
#include "views/Theme.h"

namespace passlens::views {
namespace {

constexpr QSize kHistogramSize{192, 76};
constexpr std::int64_t kMostChannels = 1 << 16;

void paintChannelRanges(QPainter& painter, const TensorStatistics& statistics, const QRectF& area) {
  const double width = area.width() / statistics.channelRanges.size();
  const auto height = [&](double value) {
    return area.bottom() - area.height() * (value - statistics.min) / (statistics.max - statistics.min);
  };
  for (int channel = 0; const auto& [least, greatest] : statistics.channelRanges) {
    const QRectF bar(area.left() + width * channel++, height(greatest), width - 1,
                     height(least) - height(greatest) + 1);
    if (least <= greatest) painter.fillRect(bar, currentTheme().edge);
  }
}

}  // namespace

QPixmap chartsOf(const TensorStatistics& statistics, double pixelRatio) {
  constexpr int kAxisHeight = 16;
  const Theme& theme = currentTheme();
  QPixmap pixmap(QSize(kHistogramSize.width(), kTensorPictureSide) * pixelRatio);
  pixmap.setDevicePixelRatio(pixelRatio);
  pixmap.fill(Qt::transparent);
  const double tallest = std::ranges::max(statistics.histogram);
  if (tallest == 0) return pixmap;
  QPainter painter(&pixmap);
  const int base = kHistogramSize.height() - kAxisHeight;
  const int width = kHistogramSize.width() / TensorStatistics::kBins;
  for (int bin = 0; const std::int64_t count : statistics.histogram) {
    const int height = static_cast<int>(std::ceil(base * count / tallest));
    painter.fillRect(bin++ * width, base - height, width - 1, height, theme.accent);
  }
  painter.fillRect(0, base, kHistogramSize.width(), 1, theme.border);
  painter.setPen(theme.faintText);
  painter.setFont(textFont(10));
  painter.drawText(QRect({}, kHistogramSize), Qt::AlignBottom | Qt::AlignLeft, QString::number(statistics.min, 'g', 3));
  painter.drawText(QRect({}, kHistogramSize), Qt::AlignBottom | Qt::AlignRight,
                   QString::number(statistics.max, 'g', 3));
  if (statistics.channelRanges.size() > 1 && statistics.max > statistics.min) {
    const QRect below(0, kHistogramSize.height() + 6, kHistogramSize.width(),
                      kTensorPictureSide - kHistogramSize.height() - 6);
    paintChannelRanges(painter, statistics, below.adjusted(0, 0, 0, -kAxisHeight));
    painter.drawText(below, Qt::AlignBottom | Qt::AlignHCenter, "range by channel");
  }
  painter.end();
  return pixmap;
}

QImage pictureOf(const SliceModel& slice, const ElementReader& elements, int side) {
  const QSize size =
      QSize(slice.columnCount(), slice.rowCount()).scaled(side, side, Qt::KeepAspectRatio).expandedTo({8, 8});
  std::vector<double> values;
  for (std::int64_t y = 0; y < size.height(); ++y) {
    for (std::int64_t x = 0; x < size.width(); ++x) {
      const double value =
          elements[slice.elementAt(y * slice.rowCount() / size.height(), x * slice.columnCount() / size.width())];
      values.push_back(std::isfinite(value) ? value / 2 : 0);  // Halved, so that no difference overflows.
    }
  }
  const auto [least, greatest] = std::ranges::minmax(values);
  QImage image(size, QImage::Format_Grayscale8);
  for (int index = 0; index < values.size(); ++index) {
    const double shade = greatest > least ? (values[index] - least) / (greatest - least) : 0.5;
    image.scanLine(index / size.width())[index % size.width()] = static_cast<uchar>(255 * shade);
  }
  return image;
}

void ChannelModel::setSlice(const ElementReader& elements, const std::vector<std::int64_t>& slice) {
  beginResetModel();
  elements_ = elements;
  slice_ = slice;
  pictures_.clear();
  channels_ = 0;
  const Tensor& tensor = elements.tensor();
  const bool hasPictures =
      std::ranges::count(slice, SliceModel::kFree) == 2 && isNumeric(tensor.type) && tensor.count() > 0;
  for (std::size_t axis = 0; hasPictures && axis < slice.size(); ++axis) {
    if (slice[axis] == SliceModel::kFree || tensor.shape[axis] < 2) continue;
    axis_ = axis;
    channels_ = static_cast<int>(std::min(tensor.shape[axis], kMostChannels));
  }
  endResetModel();
}

QVariant ChannelModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  if (role == Qt::DisplayRole) return QString::number(index.row());
  if (role != Qt::DecorationRole) return {};
  if (!pictures_.contains(index.row())) {
    std::vector<std::int64_t> slice = slice_;
    slice[axis_] = index.row();
    SliceModel channel;
    channel.setSlice(elements_, slice);
    pictures_.insert(index.row(), new QImage(pictureOf(channel, elements_, kSide)));
  }
  return *pictures_[index.row()];
}

}  // namespace passlens::views
