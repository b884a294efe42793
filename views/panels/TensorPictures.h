// One tensor's numbers as pictures.
#pragma once

#include <QAbstractListModel>
#include <QCache>
#include <QPixmap>

#include "views/panels/TensorView.h"

namespace passlens::views {

constexpr int kTensorPictureSide = 140;

/// A histogram and, below it, the range of each channel.
QPixmap chartsOf(const TensorStatistics& statistics, double pixelRatio);

/// The slice in shades of grey, from its own least value to its greatest.
QImage pictureOf(const SliceModel& slice, const ElementReader& elements, int side);

/// A small picture of a slice for each of its channels. Only those on view are made.
class ChannelModel : public QAbstractListModel {
public:
  static constexpr int kSide = 64;

  /// As for SliceModel. The channels are along the last fixed axis that is longer than 1. There are none unless two
  /// axes are free.
  void setSlice(const ElementReader& elements, const std::vector<std::int64_t>& slice);
  std::size_t axis() const { return axis_; }

  int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : channels_; }
  QVariant data(const QModelIndex& index, int role) const override;

private:
  ElementReader elements_{{}, false};
  std::vector<std::int64_t> slice_;
  std::size_t axis_ = 0;
  int channels_ = 0;
  mutable QCache<int, QImage> pictures_{1000};
};

}  // namespace passlens::views
