#pragma once

#include <QWidget>
#include <optional>
#include <vector>

namespace passlens::views {

/// Size against fidelity, with a point for each model. A click on a point opens it.
class FrontierChart : public QWidget {
  Q_OBJECT

public:
  struct Point {
    double share = 0;  ///< Of the source's size.
    double sqnr = 0;
    QString tip;
  };

  FrontierChart();

  /// The goal's limits are drawn as lines.
  void setPoints(std::vector<Point> points, std::size_t current, std::optional<double> mostShare,
                 std::optional<double> leastSqnr);
  std::size_t pointCount() const { return points_.size(); }
  QPointF placeOf(std::size_t point) const;

Q_SIGNALS:
  void opened(std::size_t point);

protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

private:
  QRectF plotRect() const;
  QPointF placeOf(double share, double sqnr) const;
  std::optional<std::size_t> pointAt(QPointF position) const;
  void paintAxes(QPainter& painter) const;

  std::vector<Point> points_;
  std::size_t current_ = 0;
  std::optional<double> mostShare_, leastSqnr_;
  QRectF span_;  ///< Shares across, and decibels down.
};

}  // namespace passlens::views
