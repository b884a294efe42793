#pragma once

#include "views/panels/Chart.h"
#include "views/panels/SourcedPanel.h"

namespace passlens::views {

/// Draws a Chart whose boxes stand for entities. The wheel zooms along its axis, and a drag pans.
class ChartPanel : public SourcedPanel<Chart> {
  Q_OBJECT

public:
  explicit ChartPanel(const QString& name);

  void setSelection(const Location& selection);

  const Chart& chart() const { return *chart_; }
  /// In the widget's coordinates.
  QRectF boxRect(BackendId lane, const Chart::Box& box) const;

Q_SIGNALS:
  void selected(const passlens::Location& where);

protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

private:
  void adopt(std::shared_ptr<const Chart> chart) override;
  QRectF plotRect() const;
  QRectF laneRect(BackendId backend) const;
  double pixelsPerUnit() const;
  double unitAt(double x) const;
  double xOf(double unit) const;
  /// Brings a point of the axis under a pixel, as nearly as the chart's ends allow.
  void pin(double unit, double x);
  const Chart::Box* boxAt(QPointF position) const;
  bool isSelected(const Chart::Box& box) const;
  void paintLane(QPainter& painter, BackendId backend, const Chart::Lane& lane) const;
  void paintPeak(QPainter& painter, BackendId backend, const Chart::Lane& lane) const;
  void paintAxis(QPainter& painter) const;

  std::shared_ptr<const Chart> chart_ = std::make_shared<Chart>();
  Location selection_;
  double start_ = 0;  ///< The point of the axis at the left edge.
  double zoom_ = 1;
  QPointF pressedAt_;
  double grabbed_ = 0;
};

}  // namespace passlens::views
