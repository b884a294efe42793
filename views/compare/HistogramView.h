#pragma once

#include <QWidget>

#include "engine/measures/Measures.h"

namespace passlens::views {

/// What is drawn of a paired histogram, in the window and in the report.
struct HistogramPlot {
  double low = 0;
  double high = 0;
  /// From 0 to 1 for each side, without the empty bins at the ends unless few would be left. They are the square roots
  /// of the counts, because one bin of zeros would flatten all others.
  std::array<std::vector<double>, 2> heights;
  std::vector<std::string> notes;  ///< Of the values that have no place on the axis, such as a mask's -inf.
};
HistogramPlot plotOf(const engine::compare::PairedHistogram& histogram);

/// The values of A and of B, one over the other.
class HistogramView : public QWidget {
public:
  HistogramView();

  void setPlot(HistogramPlot plot);
  const HistogramPlot& plot() const { return plot_; }

protected:
  void paintEvent(QPaintEvent* event) override;

private:
  HistogramPlot plot_;
};

}  // namespace passlens::views
