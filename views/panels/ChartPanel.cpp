#include "views/panels/ChartPanel.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <cmath>

#include "views/Theme.h"

namespace passlens::views {
namespace {

constexpr double kGutter = 72;
constexpr double kAxisHeight = 18;
constexpr double kLaneGap = 3;
constexpr double kMostZoom = 1e4;
constexpr double kPickPixels = 3;

/// Lanes share the room by their heights, but a small arena beside a large one can still be read.
double weightOf(const Chart& chart, const Chart::Lane& lane) {
  double tallest = 0;
  for (const auto& entry : chart.lanes) tallest = std::max(tallest, entry.second.height);
  return std::max(lane.height / tallest, 0.4);
}

/// 1, 2 or 5 times a power of ten.
double roundStep(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * (least > 5 * power ? 10 : least > 2 * power ? 5 : 2);
}

}  // namespace

ChartPanel::ChartPanel(const QString& name) : SourcedPanel(name, "Charting") {
  setMinimumSize(240, 66);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
}

void ChartPanel::adopt(std::shared_ptr<const Chart> chart) {
  if (chart->length != chart_->length) std::tie(start_, zoom_) = std::pair(0, 1);
  chart_ = std::move(chart);
  update();
}

void ChartPanel::setSelection(const Location& selection) {
  if (std::exchange(selection_, selection) == selection) return;
  update();
  for (const auto& [backend, lane] : chart_->lanes) {
    const auto box = std::ranges::find_if(lane.boxes, [this](const Chart::Box& each) { return isSelected(each); });
    if (box != lane.boxes.end() && !boxRect(backend, *box).intersects(plotRect()))
      return pin(box->area.left(), plotRect().center().x());
  }
}

bool ChartPanel::isSelected(const Chart::Box& box) const {
  return box.where == selection_ ||
         (box.where.module == selection_.module && std::ranges::count(box.related, selection_.entity) > 0);
}

QRectF ChartPanel::plotRect() const { return QRectF(rect()).adjusted(kGutter, 6, -12, -kAxisHeight); }

QRectF ChartPanel::laneRect(BackendId backend) const {
  double total = 0;
  double above = 0;
  for (const auto& [each, lane] : chart_->lanes) {
    total += weightOf(*chart_, lane);
    if (each < backend) above = total;
  }
  const QRectF plot = plotRect();
  return {plot.left(), plot.top() + plot.height() * above / total, plot.width(),
          plot.height() * weightOf(*chart_, chart_->lanes.at(backend)) / total - kLaneGap};
}

double ChartPanel::pixelsPerUnit() const { return plotRect().width() * zoom_ / std::max(chart_->length, 1e-9); }
double ChartPanel::unitAt(double x) const { return start_ + (x - kGutter) / pixelsPerUnit(); }
double ChartPanel::xOf(double unit) const { return kGutter + (unit - start_) * pixelsPerUnit(); }

void ChartPanel::pin(double unit, double x) {
  start_ = std::clamp(unit - (x - kGutter) / pixelsPerUnit(), 0.0, chart_->length * (1 - 1 / zoom_));
  update();
}

QRectF ChartPanel::boxRect(BackendId lane, const Chart::Box& box) const {
  const QRectF room = laneRect(lane);
  const double scale = room.height() / chart_->lanes.at(lane).height;
  const double height = std::max(box.area.height() * scale, 1.0);
  return {xOf(box.area.left()), room.bottom() - box.area.top() * scale - height,
          std::max(box.area.width() * pixelsPerUnit(), 1.0), height};
}

const Chart::Box* ChartPanel::boxAt(QPointF position) const {
  for (const double slack : {0.0, kPickPixels}) {
    for (const auto& [backend, lane] : chart_->lanes) {
      for (const Chart::Box& box : lane.boxes) {
        if (boxRect(backend, box).adjusted(-slack, -slack, slack, slack).contains(position)) return &box;
      }
    }
  }
  return nullptr;
}

void ChartPanel::paintEvent(QPaintEvent* /*event*/) {
  const Theme& theme = currentTheme();
  QPainter painter(this);
  painter.fillRect(rect(), theme.surface);
  painter.setPen(theme.faintText);
  if (chart_->lanes.empty())
    return painter.drawText(rect().adjusted(20, 0, -20, 0), Qt::AlignCenter | Qt::TextWordWrap, qt(chart_->whenEmpty));
  painter.setFont(textFont(11));
  paintAxis(painter);
  for (const auto& [backend, lane] : chart_->lanes) {
    const QRectF room = laneRect(backend);
    painter.setClipping(false);
    painter.setPen(theme.ink(colourOf(backend)));
    painter.drawText(QRectF(0, room.top(), kGutter - 8, room.height()),
                     Qt::AlignRight | Qt::AlignVCenter | Qt::TextDontClip,
                     qt(nameOf(backend)) + (lane.note.empty() ? "" : '\n' + qt(lane.note)));
    painter.setClipRect(room.adjusted(0, -2, 0, 2));
    painter.fillRect(room, theme.tint(colourOf(backend), 0.07));
    paintLane(painter, backend, lane);
    if (lane.peak) paintPeak(painter, backend, lane);
  }
}

void ChartPanel::paintLane(QPainter& painter, BackendId backend, const Chart::Lane& lane) const {
  const Theme& theme = currentTheme();
  const QRectF room = laneRect(backend).adjusted(-4, -4, 4, 4);
  std::vector<QRectF> marked;
  painter.setPen(Qt::white);
  for (const Chart::Box& box : lane.boxes) {
    QRectF area = boxRect(backend, box) & room;
    if (area.isEmpty()) continue;
    if (isSelected(box)) marked.push_back(area);
    area.adjust(0, area.height() > 3 ? 1 : 0, area.width() > 3 ? -1 : 0, 0);
    painter.fillRect(area, QColor(box.colour));
    const bool mayFit = area.height() >= 11 && area.width() >= 24;
    if (mayFit && painter.fontMetrics().horizontalAdvance(qt(box.label)) + 4 <= area.width())
      painter.drawText(area, Qt::AlignCenter | Qt::TextDontClip, qt(box.label));
  }
  painter.setPen(QPen(theme.text, 2));
  for (const QRectF& area : marked) {
    painter.fillRect(area, QColor(255, 255, 255, 70));
    painter.drawRect(area);
  }
}

void ChartPanel::paintPeak(QPainter& painter, BackendId backend, const Chart::Lane& lane) const {
  const Theme& theme = currentTheme();
  const QRectF room = laneRect(backend);
  const QPointF peak(xOf(lane.peak->point.x()), room.bottom() - lane.peak->point.y() / lane.height * room.height());
  painter.setPen(QPen(theme.error, 1, Qt::DashLine));
  painter.drawLine(QLineF(room.left(), peak.y(), room.right(), peak.y()));
  painter.drawLine(QLineF(peak.x(), room.top(), peak.x(), room.bottom()));
  const QString text = qt(lane.peak->label);
  QRectF tag(0, 0, painter.fontMetrics().horizontalAdvance(text) + 10, 15);
  tag.moveTopRight({room.right() - 2, std::min(peak.y() + 2, room.bottom() - tag.height())});
  painter.fillRect(tag, theme.surface);
  painter.drawText(tag, Qt::AlignCenter, text);
}

void ChartPanel::paintAxis(QPainter& painter) const {
  constexpr double kLeastPixels = 70;
  const QRectF plot = plotRect();
  painter.drawText(QRectF(0, plot.bottom(), kGutter - 8, kAxisHeight - 4), Qt::AlignRight, qt(chart_->unit));
  const double step = roundStep(kLeastPixels / pixelsPerUnit());
  for (auto tick = static_cast<std::int64_t>(std::ceil(start_ / step)); xOf(tick * step) < plot.right() - 20; ++tick) {
    const double x = xOf(tick * step);
    painter.drawLine(QLineF(x, plot.bottom() - kLaneGap, x, plot.bottom() + 4));
    painter.drawText(QPointF(x + 3, plot.bottom() + 11), QString::number(tick * step));
  }
}

bool ChartPanel::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return LazyPanel::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const Chart::Box* box = boxAt(help->pos());
  QToolTip::showText(help->globalPos(), box ? plainTip(qt(box->tip)) : "", this);
  return true;
}

void ChartPanel::wheelEvent(QWheelEvent* event) {
  const double unit = unitAt(event->position().x());
  zoom_ = std::clamp(zoom_ * std::pow(1.002, event->angleDelta().y()), 1.0, kMostZoom);
  pin(unit, event->position().x() + event->angleDelta().x());
}

void ChartPanel::mousePressEvent(QMouseEvent* event) {
  pressedAt_ = event->position();
  grabbed_ = unitAt(pressedAt_.x());
}

void ChartPanel::mouseMoveEvent(QMouseEvent* event) { pin(grabbed_, event->position().x()); }

void ChartPanel::mouseReleaseEvent(QMouseEvent* event) {
  if ((event->position() - pressedAt_).manhattanLength() > kPickPixels) return;
  if (const Chart::Box* box = boxAt(event->position())) Q_EMIT selected(box->where);
}

}  // namespace passlens::views
