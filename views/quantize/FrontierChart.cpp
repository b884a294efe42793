#include "views/quantize/FrontierChart.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>
#include <cmath>

#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

constexpr double kPointRadius = 4.5;
/// A model that is all but exact would squeeze the rest into a corner.
constexpr double kMostShownSqnr = 80;

double shownSqnr(double sqnr) { return std::clamp(sqnr, -10.0, kMostShownSqnr); }

/// 1, 2 or 5 times a power of ten.
double tickStep(double length, double mostTicks) {
  const double least = length / std::max(mostTicks, 1.0);
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

}  // namespace

FrontierChart::FrontierChart() {
  setObjectName("frontier");
  setMouseTracking(true);
  setMinimumSize(260, 130);
}

void FrontierChart::setPoints(std::vector<Point> points, std::size_t current, std::optional<double> mostShare,
                              std::optional<double> leastSqnr) {
  points_ = std::move(points);
  current_ = current;
  mostShare_ = mostShare;
  leastSqnr_ = leastSqnr;
  update();
  if (points_.empty()) return;
  const auto [smallest, largest] = std::ranges::minmax(points_, {}, &Point::share);
  const auto [worst, best] = std::ranges::minmax(points_, {}, &Point::sqnr);
  const double low = shownSqnr(std::min(worst.sqnr, leastSqnr.value_or(INFINITY)));
  const double high = shownSqnr(std::max(best.sqnr, leastSqnr.value_or(-INFINITY)));
  span_ = QRectF(QPointF(std::min(smallest.share, mostShare.value_or(INFINITY)), low), QPointF(largest.share, high));
  const double across = std::max(span_.width() * 0.06, 0.01);
  const double down = std::max(span_.height() * 0.12, 2.0);
  span_.adjust(-across, -down, across, down);
}

QRectF FrontierChart::plotRect() const { return QRectF(rect()).adjusted(52, 10, -14, -36); }

QPointF FrontierChart::placeOf(double share, double sqnr) const {
  const QRectF plot = plotRect();
  return {plot.left() + (share - span_.left()) / span_.width() * plot.width(),
          plot.bottom() - (sqnr - span_.top()) / span_.height() * plot.height()};
}

QPointF FrontierChart::placeOf(std::size_t point) const {
  return placeOf(points_[point].share, shownSqnr(points_[point].sqnr));
}

std::optional<std::size_t> FrontierChart::pointAt(QPointF position) const {
  std::optional<std::size_t> nearest;
  double least = 3 * kPointRadius;
  for (std::size_t point = 0; point < points_.size(); ++point) {
    if (const double distance = QLineF(placeOf(point), position).length(); distance < least)
      std::tie(nearest, least) = std::pair(point, distance);
  }
  return nearest;
}

bool FrontierChart::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const std::optional<std::size_t> point = pointAt(help->pos());
  QToolTip::showText(help->globalPos(), point ? plainTip(points_[*point].tip) : QString(), this);
  return true;
}

void FrontierChart::mouseMoveEvent(QMouseEvent* event) {
  setCursor(pointAt(event->position()) ? Qt::PointingHandCursor : Qt::ArrowCursor);
}

void FrontierChart::mouseReleaseEvent(QMouseEvent* event) {
  const std::optional<std::size_t> point = pointAt(event->position());
  if (point && event->button() == Qt::LeftButton) Q_EMIT opened(*point);
}

void FrontierChart::paintAxes(QPainter& painter) const {
  const Theme& theme = currentTheme();
  const QRectF plot = plotRect();
  const auto tick = [&](const QLineF& line, const QRectF& label, Qt::Alignment alignment, const QString& text) {
    painter.setPen(theme.border);
    painter.drawLine(line);
    painter.setPen(theme.faintText);
    painter.drawText(label, static_cast<int>(alignment), text);
  };
  const double across = tickStep(span_.width(), plot.width() / 60);
  for (double share = std::ceil(span_.left() / across) * across; share < span_.right(); share += across) {
    const double x = placeOf(share, 0).x();
    tick({x, plot.top(), x, plot.bottom()}, {x - 30, plot.bottom() + 2, 60, 16}, Qt::AlignCenter,
         QString::number(share, 'g', 3));
  }
  const double down = tickStep(span_.height(), plot.height() / 24);
  for (double sqnr = std::ceil(span_.top() / down) * down; sqnr < span_.bottom(); sqnr += down) {
    const double y = placeOf(0, sqnr).y();
    tick({plot.left(), y, plot.right(), y}, {0, y - 8, plot.left() - 6, 16}, Qt::AlignRight | Qt::AlignVCenter,
         QString("%1 dB").arg(sqnr));
  }
  painter.drawText(QRectF(plot.left(), plot.bottom() + 18, plot.width(), 16), Qt::AlignCenter,
                   "Size, as a share of the source. Click a point to open it.");
}

void FrontierChart::paintEvent(QPaintEvent* /*event*/) {
  const Theme& theme = currentTheme();
  QPainter painter(this);
  painter.fillRect(rect(), theme.surface);
  if (points_.empty()) return;
  painter.setFont(textFont(11));
  paintAxes(painter);
  const QRectF plot = plotRect();
  painter.setClipRect(plot);
  painter.setPen(QPen(theme.changed, 1, Qt::DashLine));
  if (mostShare_) painter.drawLine(QLineF(placeOf(*mostShare_, span_.top()), placeOf(*mostShare_, span_.bottom())));
  if (leastSqnr_) painter.drawLine(QLineF(placeOf(span_.left(), *leastSqnr_), placeOf(span_.right(), *leastSqnr_)));

  // The line joins the points that no smaller model beats.
  std::vector<Point> bySize = points_;
  std::ranges::sort(bySize, {}, &Point::share);
  QPolygonF line;
  for (const Point& point : bySize) {
    const QPointF place = placeOf(point.share, shownSqnr(point.sqnr));
    if (line.isEmpty() || place.y() < line.back().y()) line += place;
  }
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(theme.tint(theme.accent, 0.5), 1.5));
  painter.drawPolyline(line);
  painter.setPen(QPen(theme.accent, 1.5));
  painter.setBrush(theme.surface);
  for (std::size_t point = 0; point < points_.size(); ++point)
    painter.drawEllipse(placeOf(point), kPointRadius, kPointRadius);
  painter.setBrush(theme.accent);
  painter.drawEllipse(placeOf(current_), kPointRadius + 1.5, kPointRadius + 1.5);
}

}  // namespace passlens::views
