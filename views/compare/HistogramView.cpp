#include "views/compare/HistogramView.h"

#include <QPainter>
#include <cmath>

#include <fmt/core.h>

#include "views/Theme.h"

namespace passlens::views {

HistogramPlot plotOf(const engine::compare::PairedHistogram& histogram) {
  const auto tallest = [&](int bin) { return std::max(histogram.counts(0)[bin], histogram.counts(1)[bin]); };
  int first = 0;
  int end = engine::compare::PairedHistogram::kBins;
  while (first < end && tallest(first) == 0) ++first;
  while (first < end && tallest(end - 1) == 0) --end;
  // A mask may have all its values in one bin, which would then fill the plot.
  constexpr int kLeastBins = 21;
  const int margin = first == end ? 0 : std::max(0, kLeastBins - (end - first)) / 2;
  std::uint64_t most = 1;
  for (int bin = first; bin < end; ++bin) most = std::max(most, tallest(bin));

  HistogramPlot plot{histogram.edge(first - margin), histogram.edge(end + margin)};
  for (std::size_t side = 0; side < 2; ++side) {
    std::vector<double>& heights = plot.heights[side];
    heights.resize(end - first + 2 * margin);
    for (int bin = first; bin < end; ++bin)
      heights[bin - first + margin] = std::sqrt(static_cast<double>(histogram.counts(side)[bin]) / most);
    if (const double share = histogram.notFiniteShare(side); share > 0)
      plot.notes.push_back(fmt::format("{:.3g}% of {} is inf or NaN", share * 100, side == 0 ? 'A' : 'B'));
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
  painter.setFont(textFont(11));
  painter.setPen(theme.text);
  double top = kLine + 12;
  for (const std::string& note : plot_.notes) {
    painter.drawText(QRectF(12, top, width(), kLine), QString::fromStdString(note));
    top += kLine;
  }
  const std::size_t bins = plot_.heights[0].size();
  if (bins == 0) return;

  const QRectF area = QRectF(rect()).adjusted(12, top, -12, -kLine - 6);
  painter.setRenderHint(QPainter::Antialiasing);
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
