#include "views/compare/HistogramView.h"

#include <QPainter>
#include <cmath>

#include "views/Theme.h"

namespace passlens::views {

HistogramPlot plotOf(const engine::compare::PairedHistogram& histogram) {
  const auto tallest = [&](int bin) { return std::max(histogram.counts(0)[bin], histogram.counts(1)[bin]); };
  int first = 0;
  int end = engine::compare::PairedHistogram::kBins;
  while (first < end && tallest(first) == 0) ++first;
  while (first < end && tallest(end - 1) == 0) --end;
  std::uint64_t most = 1;
  for (int bin = first; bin < end; ++bin) most = std::max(most, tallest(bin));

  HistogramPlot plot{histogram.edge(first), histogram.edge(end)};
  for (std::size_t side = 0; side < 2; ++side) {
    for (int bin = first; bin < end; ++bin)
      plot.heights[side].push_back(std::sqrt(static_cast<double>(histogram.counts(side)[bin]) / most));
  }
  return plot;
}

HistogramView::HistogramView() {
  setObjectName("compare-histogram");
  setAccessibleName("Histograms of the tensor in A and in B");
  setToolTip("Heights are the square roots of the counts");
  setMinimumWidth(160);
}

void HistogramView::setPlot(HistogramPlot plot) {
  plot_ = std::move(plot);
  update();
}

void HistogramView::paintEvent(QPaintEvent* /*event*/) {
  constexpr double kLine = 18;
  const Theme& theme = currentTheme();
  QPainter painter(this);
  painter.fillRect(rect(), theme.surface);
  const std::size_t bins = plot_.heights[0].size();
  if (bins == 0) return;

  const QRectF area = QRectF(rect()).adjusted(12, kLine + 12, -12, -kLine - 6);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setFont(textFont(11));
  for (std::size_t side = 0; side < 2; ++side) {
    QPolygonF outline{area.bottomLeft()};
    for (std::size_t bin = 0; bin < bins; ++bin) {
      const double y = area.bottom() - plot_.heights[side][bin] * area.height();
      outline << QPointF(area.left() + area.width() * bin / bins, y)
              << QPointF(area.left() + area.width() * (bin + 1) / bins, y);
    }
    outline << area.bottomRight();
    QColor colour = side == 0 ? theme.added : theme.changed;
    painter.setPen(QPen(colour, 1.25));
    colour.setAlpha(70);
    painter.setBrush(colour);
    painter.drawPolygon(outline);

    const QRectF key(area.left() + 44 * side, 10, 11, 11);
    painter.drawRect(key);
    painter.setPen(theme.text);
    painter.drawText(key.bottomRight() + QPointF(5, -1), side == 0 ? "A" : "B");
  }
  painter.setPen(theme.faintText);
  const QRectF axis(area.left(), area.bottom() + 2, area.width(), kLine);
  painter.drawText(axis, Qt::AlignLeft | Qt::AlignVCenter, QString::number(plot_.low, 'g', 3));
  painter.drawText(axis, Qt::AlignRight | Qt::AlignVCenter, QString::number(plot_.high, 'g', 3));
}

}  // namespace passlens::views
