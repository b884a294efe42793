#pragma once

#include <QPixmap>
#include <QWidget>

#include "views/graph/ScenePainter.h"
#include "views/graph/SceneQueries.h"

namespace passlens::views {

/// Pans and zooms over a scene, with a map of all of it down the right edge.
class Canvas : public QWidget {
  Q_OBJECT

public:
  Canvas();

  /// With `holdStill`, a card that both scenes have keeps its place on the screen. The scene may be null.
  void setScene(std::shared_ptr<const Scene> scene, bool holdStill);
  const std::shared_ptr<const Scene>& scene() const { return scene_; }

  void setSelection(EntityRef entity);
  EntityRef selection() const { return emphasis_.selection; }
  int selectedCard() const { return emphasis_.selectedCard; }
  void setFaults(const std::vector<EntityRef>& entities);
  void setMarked(const std::vector<EntityRef>& entities);
  void setLit(std::vector<bool> lit);
  void setHeat(Heat heat);
  Heat heat() const { return {emphasis_.heat, hottest_, coolest_, levels_}; }

  double zoom() const { return zoom_; }
  /// About the middle of the view.
  void setZoom(double zoom);
  void fit();
  /// Takes its zoom, and puts a card that both have at the same place.
  void alignWith(const Canvas& other);
  bool isInView(int card) const;
  /// Brings a card into view at a readable size, unless it is there already.
  void reveal(int card);
  /// Puts the top of a band near that of the view.
  void revealBand(int band);
  /// Shows all of the graph, if that needs no smaller zoom.
  void centreIfItFits();
  /// In the widget's coordinates.
  QRectF cardRect(int card) const;

Q_SIGNALS:
  /// The user chose it, or nothing.
  void picked(passlens::EntityRef entity);
  /// By a click with Ctrl, or a drag with Shift.
  void marksToggled(const std::vector<int>& cards);
  void entered(passlens::ModuleId module);
  void unfolded(const std::string& fold);
  void scopeClosed(int scope);
  /// It was panned or zoomed.
  void moved();

protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

private:
  enum class Drag { None, Pressed, Panning, OnMap, Banding };

  bool hasCards() const { return scene_ && !scene_->cards.empty(); }
  QRectF viewRect() const;
  QRectF mapRect() const;
  QTransform sceneToWidget() const;
  QTransform sceneToMap() const;
  QRectF visibleScene() const { return sceneToWidget().inverted().mapRect(viewRect()); }
  Hit hitAt(QPointF position) const;
  /// The scope whose frame is innermost at a place, or with `titleOnly` whose title is there; -1 if there is none.
  int scopeAt(QPointF position, bool titleOnly) const;
  double fittingZoom() const;

  void pin(QPointF scenePoint, QPointF widgetPoint);
  void zoomAbout(QPointF widgetPoint, double zoom);
  void showStart();
  /// `viewer` is the canvas that shows the other scene, or last did.
  bool holdStillFrom(const Scene& old, const Canvas& viewer);
  void pick(int card);
  void markAt(QPointF position);
  void markBand();
  /// Goes into a fold or a subgraph. False if the hit is neither.
  bool enter(const Hit& hit);
  void redrawAll();
  void paintMap(QPainter& painter);
  void paintLegend(QPainter& painter) const;
  void paintLevels(QPainter& painter) const;
  void paintMarking(QPainter& painter) const;

  std::shared_ptr<const Scene> scene_;
  Emphasis emphasis_;
  std::string hottest_;
  std::string coolest_;
  std::vector<std::pair<std::string, float>> levels_;
  std::size_t markCount_ = 0;
  QPointF origin_;  ///< The point of the scene at the middle of the top edge, where a resize leaves it.
  double zoom_ = 1;
  bool isAtStart_ = false;         ///< Nothing has moved it since showStart().
  bool clickClosedScope_ = false;  ///< A second click would then hit whatever has taken its place.
  Drag drag_ = Drag::None;
  QPointF pressedAt_;
  QPointF grabbed_;  ///< In the scene, as is the band.
  QRectF band_;
  QPixmap map_;  ///< Null when it has to be drawn again.
};

}  // namespace passlens::views
