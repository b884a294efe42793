// One tensor's numbers: their statistics, and a slice of them as a table.
#pragma once

#include <QAbstractTableModel>
#include <stop_token>

#include "core/tensor/TensorValues.h"

namespace passlens::views {

struct TensorStatistics {
  static constexpr int kBins = 48;

  double min = 0, max = 0, mean = 0, deviation = 0;  ///< Of the finite values.
  std::int64_t zeros = 0, nans = 0, infinities = 0;
  std::int64_t saturated = 0;  ///< Stored at either end of a quantised type's range.
  std::array<std::int64_t, kBins> histogram{};
  /// The least and greatest value along the quantised axis, or else the last. Neighbours are pooled to fit kBins.
  std::vector<std::pair<double, double>> channelRanges;
};

/// Throws Cancelled.
TensorStatistics statisticsOf(const ElementReader& elements, const std::stop_token& stop = {});

/// Two free axes are the rows and columns. One is wrapped into rows of ten.
class SliceModel : public QAbstractTableModel {
public:
  static constexpr std::int64_t kFree = -1;

  /// `slice` has an index, or kFree, for each axis; at most two may be free.
  void setSlice(const ElementReader& elements, const std::vector<std::int64_t>& slice);
  /// The element in a cell; -1 past the end of a wrapped axis.
  std::int64_t elementAt(int row, int column) const;
  bool isWrapped() const { return wrappedCount_ >= 0; }

  int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : rows_; }
  int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : columns_; }
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
  ElementReader elements_{{}, false};
  int rows_ = 0, columns_ = 0;
  std::int64_t first_ = 0, rowStride_ = 0, columnStride_ = 0;
  std::int64_t wrappedCount_ = -1;
};

}  // namespace passlens::views
