#include "views/graph/Canvas.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QScopeGuard>
#include <QToolTip>
#include <cmath>

#include "core/ir/Naming.h"
#include "core/ir/ShortNames.h"
#include "views/Threads.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

constexpr double kMapWidth = 64;
constexpr double kMargin = 28;
constexpr double kMostZoom = 4;
constexpr double kReadableZoom = 0.7;
constexpr double kLeastOverviewZoom = 0.55;  // For a graph that is folded in order to be seen whole.
constexpr double kPickPixels = 4;

QPointF topCentre(const QRectF& box) { return {box.center().x(), box.top()}; }

std::string tipFor(const Scene& scene, const Hit& hit) {
  if (hit.card >= 0 && !scene.cards[hit.card].fold.empty()) {
    const Card& card = scene.cards[hit.card];
    return (card.scope < 0 ? card.title : card.fold) + ": double-click to open";
  }
  const Module& module = scene.model[scene.module];
  if (!hit.entity || !module.contains(hit.entity)) return {};
  return describe(module, hit.entity) + (hit.entity.as<Instr>() ? ' ' + shortName(module, hit.entity) : "");
}

}  // namespace

Canvas::Canvas() {
  setAccessibleName("Graph");
  setMouseTracking(true);
  setFocusPolicy(Qt::StrongFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  setMinimumSize(240, 120);
}

void Canvas::setScene(std::shared_ptr<const Scene> scene, bool holdStill) {
  const std::shared_ptr<const Scene> old = std::exchange(scene_, std::move(scene));
  const bool isHeld = hasCards() && holdStill && old && holdStillFrom(*old, *this);
  if (hasCards() && !isHeld) showStart();
  emphasis_ = {};
  markCount_ = 0;
  redrawAll();
  discard(old);
}

void Canvas::alignWith(const Canvas& other) {
  if (!hasCards() || !other.hasCards()) return;
  const QSignalBlocker quiet(this);
  zoom_ = other.zoom_;
  if (!holdStillFrom(*other.scene_, other)) showStart();
}

bool Canvas::holdStillFrom(const Scene& old, const Canvas& viewer) {
  const auto counterpart = [&](int card) {
    const EntityRef entity = old.cards[card].entity;
    return old.view != scene_->view || scene_->cardOf.contains(entity) ? scene_->cardFor(entity) : -1;
  };
  const QRectF visible = viewer.visibleScene();
  const int selected = viewer.emphasis_.selectedCard;
  const bool followsSelection = selected >= 0 && old.geometry.boxes[selected].intersects(visible);
  const QPointF focus = followsSelection ? old.geometry.boxes[selected].center() : visible.center();
  int anchor = -1;
  double nearest = INFINITY;
  for (const auto cards : {old.cardIndex.near(visible.top(), visible.bottom()), old.cardIndex.all()}) {
    for (const int card : anchor < 0 ? cards : std::span<const int>()) {
      const double distance = (old.geometry.boxes[card].center() - focus).manhattanLength();
      if (distance >= nearest || counterpart(card) < 0) continue;
      nearest = distance;
      anchor = card;
    }
  }
  if (anchor < 0) return false;
  pin(topCentre(scene_->geometry.boxes[counterpart(anchor)]),
      viewer.sceneToWidget().map(topCentre(old.geometry.boxes[anchor])));
  return true;
}

void Canvas::showStart() {
  const QRectF& bounds = scene_->geometry.bounds;
  const auto remember = qScopeGuard([this] { isAtStart_ = true; });
  if (fittingZoom() >= (scene_->scopes.find() ? kLeastOverviewZoom : kReadableZoom)) return fit();
  QRectF start;
  for (const int card : scene_->cardIndex.near(bounds.top(), bounds.top() + height()))
    start |= scene_->geometry.boxes[card];
  if (start.isNull()) start = bounds;
  zoom_ = std::clamp((viewRect().width() - 2 * kMargin) / start.width(), kReadableZoom, 1.0);
  if (start.width() * zoom_ > viewRect().width()) start = scene_->geometry.boxes[scene_->cardIndex.all().front()];
  pin(topCentre(start), {viewRect().center().x(), kMargin});
}

void Canvas::setSelection(EntityRef entity) {
  emphasis_.selection = entity;
  emphasis_.selectedCard = scene_ ? scene_->cardFor(entity) : -1;
  update();
}

void Canvas::setFaults(const std::vector<EntityRef>& entities) {
  emphasis_.faultyCards.clear();
  for (const EntityRef entity : entities) emphasis_.faultyCards.insert(scene_ ? scene_->cardFor(entity) : -1);
  update();
}

void Canvas::setMarked(const std::vector<EntityRef>& entities) {
  emphasis_.markedCards.clear();
  markCount_ = 0;
  for (const EntityRef entity : entities) {
    const int card = scene_ ? scene_->cardShowing(entity) : -1;
    if (card < 0) continue;
    emphasis_.markedCards.insert(card);
    ++markCount_;
  }
  redrawAll();
}

void Canvas::setLit(std::vector<bool> lit) {
  emphasis_.lit = std::move(lit);
  redrawAll();
}

void Canvas::setHeat(Heat heat) {
  emphasis_.heat = std::move(heat.byCard);
  hottest_ = std::move(heat.highest);
  coolest_ = std::move(heat.lowest);
  levels_ = std::move(heat.levels);
  redrawAll();
}

void Canvas::redrawAll() {
  map_ = {};
  update();
}

QRectF Canvas::viewRect() const { return {0, 0, width() - kMapWidth, static_cast<double>(height())}; }
QRectF Canvas::mapRect() const { return {width() - kMapWidth, 0, kMapWidth, static_cast<double>(height())}; }

QTransform Canvas::sceneToWidget() const {
  return {
      zoom_, 0, 0, zoom_, std::round(viewRect().center().x() - origin_.x() * zoom_), std::round(-origin_.y() * zoom_)};
}

/// Models are tall and thin, so the map squeezes the two directions separately.
QTransform Canvas::sceneToMap() const {
  constexpr double kMostScale = 0.1;
  constexpr double kInset = 8;
  const QRectF& bounds = scene_->geometry.bounds;
  const double across = std::min(kMostScale, (kMapWidth - 2 * kInset) / bounds.width());
  const double down = std::min(kMostScale, (height() - 2 * kInset) / bounds.height());
  return {across, 0, 0, down, mapRect().center().x() - bounds.center().x() * across, kInset - bounds.top() * down};
}

double Canvas::fittingZoom() const {
  const QRectF& bounds = scene_->geometry.bounds;
  return std::min(
      {1.0, (viewRect().width() - 2 * kMargin) / bounds.width(), (height() - 2 * kMargin) / bounds.height()});
}

void Canvas::pin(QPointF scenePoint, QPointF widgetPoint) {
  isAtStart_ = false;
  origin_ = scenePoint - (widgetPoint - QPointF(viewRect().center().x(), 0)) / zoom_;
  // Some of the graph always stays in view.
  const QRectF& bounds = scene_->geometry.bounds;
  const double across = (viewRect().width() / 2 - kMargin) / zoom_;
  origin_.setX(std::clamp(origin_.x(), bounds.left() - across, bounds.right() + across));
  origin_.setY(std::clamp(origin_.y(), bounds.top() - (height() - kMargin) / zoom_, bounds.bottom() - kMargin / zoom_));
  update();
  Q_EMIT moved();
}

void Canvas::zoomAbout(QPointF widgetPoint, double zoom) {
  if (!hasCards()) return;
  const QPointF scenePoint = origin_ + (widgetPoint - QPointF(viewRect().center().x(), 0)) / zoom_;
  zoom_ = std::clamp(zoom, fittingZoom() / 2, kMostZoom);
  pin(scenePoint, widgetPoint);
}

void Canvas::setZoom(double zoom) { zoomAbout(viewRect().center(), zoom); }

void Canvas::fit() {
  if (!hasCards()) return;
  zoom_ = fittingZoom();
  pin(scene_->geometry.bounds.center(), viewRect().center());
}

QRectF Canvas::cardRect(int card) const { return sceneToWidget().mapRect(scene_->geometry.boxes[card]); }

bool Canvas::isInView(int card) const { return viewRect().contains(cardRect(card)); }

void Canvas::reveal(int card) {
  if (card < 0 || (isInView(card) && zoom_ >= kReadableZoom / 2)) return;
  if (zoom_ < kReadableZoom / 2) zoom_ = 1;
  const QRectF box = cardRect(card);
  const bool fitsAcross = box.left() >= 0 && box.right() <= viewRect().right();
  const QPointF centre = scene_->geometry.boxes[card].center();
  const double withEndAtBottom = height() - kMargin - (scene_->geometry.bounds.bottom() - centre.y()) * zoom_;
  pin(centre, {(fitsAcross ? box : viewRect()).center().x(), std::max(height() / 4.0, withEndAtBottom)});
}

void Canvas::revealBand(int band) {
  zoom_ = std::max(zoom_, kReadableZoom);
  const int depth = scene_->bands[band].depth;
  pin(topCentre(scene_->bands[band].box), {viewRect().center().x(), kMargin + depth * metrics::kRow * zoom_});
}

void Canvas::centreIfItFits() {
  if (hasCards() && fittingZoom() >= std::min(zoom_, kReadableZoom)) fit();
}

int Canvas::scopeAt(QPointF position, bool titleOnly) const {
  if (!hasCards() || !viewRect().contains(position)) return -1;
  const QPointF point = sceneToWidget().inverted().map(position);
  const QRectF visible = visibleScene();
  const auto found = std::find_if(scene_->bands.rbegin(), scene_->bands.rend(), [&](const Band& band) {
    return band.box.contains(point) && (!titleOnly || band.titleBox(visible).contains(point));
  });
  return found == scene_->bands.rend() ? -1 : found->scope;
}

Hit Canvas::hitAt(QPointF position) const {
  if (!hasCards() || !viewRect().contains(position)) return {};
  return scene_->hitAt(sceneToWidget().inverted().map(position), std::min(kPickPixels / zoom_, kMargin));
}

void Canvas::pick(int card) {
  if (card < 0) return;
  reveal(card);
  Q_EMIT picked(scene_->cards[card].entity);
}

void Canvas::markAt(QPointF position) {
  const int card = hitAt(position).card;
  if (card < 0) return;
  // As in a list, the first click with Ctrl adds to what is selected.
  const bool extendsSelection = markCount_ == 0 && selectedCard() >= 0 && selectedCard() != card;
  Q_EMIT marksToggled(extendsSelection ? std::vector{selectedCard(), card} : std::vector{card});
}

void Canvas::markBand() {
  std::vector<int> cards;
  std::ranges::copy_if(scene_->cardIndex.near(band_.top(), band_.bottom()), std::back_inserter(cards),
                       [&](int card) { return scene_->geometry.boxes[card].intersects(band_); });
  update();
  Q_EMIT marksToggled(cards);
}

bool Canvas::enter(const Hit& hit) {
  const bool isFold = hit.card >= 0 && !scene_->cards[hit.card].fold.empty();
  if (isFold) Q_EMIT unfolded(scene_->cards[hit.card].fold);
  if (hit.callee) Q_EMIT entered(hit.callee);
  return isFold || hit.callee;
}

void Canvas::paintEvent(QPaintEvent* /*event*/) {
  const Theme& theme = currentTheme();
  QPainter painter(this);
  painter.fillRect(rect(), theme.canvas);
  if (!hasCards()) {
    painter.setPen(theme.faintText);
    if (scene_) painter.drawText(rect(), Qt::AlignCenter, "There is nothing here to draw.");
    return;
  }
  painter.setTransform(sceneToWidget());
  paintScene(painter, {*scene_, visibleScene(), zoom_, theme, emphasis_});
  painter.resetTransform();
  paintMap(painter);
  if (!emphasis_.heat.empty()) levels_.empty() ? paintLegend(painter) : paintLevels(painter);
  paintMarking(painter);
}

void Canvas::paintMap(QPainter& painter) {
  const Theme& theme = currentTheme();
  const QRectF area = mapRect();
  if (map_.size() != (area.size() * devicePixelRatio()).toSize()) {
    map_ = QPixmap((area.size() * devicePixelRatio()).toSize());
    map_.setDevicePixelRatio(devicePixelRatio());
    map_.fill(theme.window);
    QPainter mapPainter(&map_);
    mapPainter.translate(-area.topLeft());
    paintOverview(mapPainter, *scene_, sceneToMap(), theme, emphasis_);
  }
  painter.drawPixmap(area.topLeft(), map_);
  painter.fillRect(QRectF(area.topLeft(), QSizeF(1, area.height())), theme.border);

  QRectF window = sceneToMap().mapRect(visibleScene());
  window = QRectF(area.left() + 2, window.top(), area.width() - 4, std::max(window.height(), 4.0)) & area;
  QColor wash = theme.accent;
  wash.setAlpha(28);
  painter.setPen(theme.tint(theme.accent, 0.6));
  painter.setBrush(wash);
  painter.drawRect(window);
}

void Canvas::paintLegend(QPainter& painter) const {
  const Theme& theme = currentTheme();
  const QRectF bar(20, height() - 42, 150, 8);
  QLinearGradient gradient(bar.topLeft(), bar.topRight());
  for (const double stop : {0.0, 0.5, 1.0}) gradient.setColorAt(stop, heatColour(stop));
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(theme.border);
  painter.setBrush(theme.surface);
  painter.drawRoundedRect(bar.adjusted(-9.5, -9.5, 9.5, 23.5), 6, 6);
  painter.fillRect(bar, gradient);
  painter.setPen(theme.faintText);
  painter.setFont(textFont(11));
  painter.drawText(bar.adjusted(0, 12, 0, 20), Qt::AlignLeft, qt(coolest_));
  painter.drawText(bar.adjusted(0, 12, 0, 20), Qt::AlignRight, qt(hottest_));
}

void Canvas::paintLevels(QPainter& painter) const {
  constexpr double kLine = 17;
  const Theme& theme = currentTheme();
  const double lines = kLine * static_cast<double>(levels_.size());
  QRectF line(20, height() - 18 - lines, 110, kLine);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(theme.border);
  painter.setBrush(theme.surface);
  painter.drawRoundedRect(line.adjusted(-9.5, -6.5, 9.5, lines - kLine + 6.5), 6, 6);
  painter.setPen(theme.faintText);
  painter.setFont(textFont(11));
  for (const auto& [name, level] : levels_) {
    painter.fillRect(QRectF(line.left(), line.top() + 3, 11, 11), heatColour(level));
    painter.drawText(line.adjusted(18, 0, 0, 0), Qt::AlignVCenter, qt(name));
    line.translate(0, kLine);
  }
}

void Canvas::paintMarking(QPainter& painter) const {
  const Theme& theme = currentTheme();
  if (drag_ == Drag::Banding) {
    QColor wash = theme.accent;
    wash.setAlpha(28);
    painter.setPen(theme.accent);
    painter.setBrush(wash);
    painter.drawRect(sceneToWidget().mapRect(band_) & viewRect());
  }
  if (markCount_ == 0) return;
  const QString text = QString("%L1 marked  ·  Esc clears").arg(markCount_);
  painter.setFont(textFont(12, QFont::Medium));
  const QRectF pill(10.5, 10.5, painter.fontMetrics().horizontalAdvance(text) + 22, 24);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(theme.accent);
  painter.setBrush(theme.tint(theme.accent));
  painter.drawRoundedRect(pill, 12, 12);
  painter.drawText(pill, Qt::AlignCenter, text);
}

bool Canvas::event(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) redrawAll();
  if (event->type() == QEvent::NativeGesture) {
    const auto* gesture = static_cast<QNativeGestureEvent*>(event);
    if (gesture->gestureType() == Qt::ZoomNativeGesture) zoomAbout(gesture->position(), zoom_ * (1 + gesture->value()));
  }
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const std::string tip = hasCards() ? tipFor(*scene_, hitAt(help->pos())) : "";
  QToolTip::showText(help->globalPos(), tip.empty() ? "" : "<nobr>" + escaped(tip) + "</nobr>", this);
  return true;
}

void Canvas::resizeEvent(QResizeEvent* /*event*/) {
  if (hasCards() && isAtStart_ && selectedCard() < 0) showStart();
}

void Canvas::wheelEvent(QWheelEvent* event) {
  if (!hasCards()) return;
  if (event->modifiers() & (Qt::ControlModifier | Qt::ShiftModifier)) {
    return zoomAbout(event->position(), zoom_ * std::pow(1.002, event->angleDelta().y() + event->angleDelta().x()));
  }
  const QPoint pixels = event->pixelDelta().isNull() ? event->angleDelta() : event->pixelDelta();
  pin(origin_, QPointF(viewRect().center().x(), 0) + pixels);
}

void Canvas::mousePressEvent(QMouseEvent* event) {
  if (!hasCards() || event->button() & (Qt::BackButton | Qt::ForwardButton)) return event->ignore();
  if (event->button() == Qt::RightButton) {
    if (const EntityRef entity = hitAt(event->position()).entity) Q_EMIT picked(entity);
    return;
  }
  drag_ = mapRect().contains(event->position()) ? Drag::OnMap : Drag::Pressed;
  pressedAt_ = event->position();
  grabbed_ = sceneToWidget().inverted().map(pressedAt_);
  mouseMoveEvent(event);
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
  if (!hasCards()) return;
  if (drag_ == Drag::Pressed &&
      (event->position() - pressedAt_).manhattanLength() > QApplication::startDragDistance()) {
    drag_ = event->modifiers() & Qt::ShiftModifier ? Drag::Banding : Drag::Panning;
    setCursor(drag_ == Drag::Banding ? Qt::CrossCursor : Qt::ClosedHandCursor);
  }
  if (drag_ == Drag::Banding) {
    // It has some width even for a drag straight down.
    band_ = QRectF(grabbed_, sceneToWidget().inverted().map(event->position())).normalized().adjusted(0, 0, 1, 1);
    return update();
  }
  if (drag_ == Drag::Panning) return pin(grabbed_, event->position());
  if (drag_ == Drag::OnMap) {
    const QPointF target = sceneToMap().inverted().map(event->position());
    const bool fitsAcross = scene_->geometry.bounds.width() * zoom_ <= viewRect().width();
    return pin({fitsAcross ? origin_.x() : target.x(), target.y()}, viewRect().center());
  }
  const Hit hit = hitAt(event->position());
  setCursor(hit.entity || scopeAt(event->position(), true) >= 0 ? Qt::PointingHandCursor : Qt::ArrowCursor);
  if (std::exchange(emphasis_.hoveredCard, hit.card) != hit.card) update();
}

void Canvas::mouseReleaseEvent(QMouseEvent* event) {
  unsetCursor();
  const Drag drag = std::exchange(drag_, Drag::None);
  if (!hasCards()) return;
  if (drag == Drag::Banding) return markBand();
  if (drag != Drag::Pressed || event->button() != Qt::LeftButton) return;
  if (event->modifiers() & Qt::ControlModifier) return markAt(event->position());
  const Hit hit = hitAt(event->position());
  const int scope = scopeAt(event->position(), true);
  clickClosedScope_ = scope >= 0;
  if (clickClosedScope_) return Q_EMIT scopeClosed(scope);
  if (hit.stub >= 0) return pick(scene_->farEnd(hit.stub));
  Q_EMIT picked(hit.entity);
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
  if (event->modifiers() & Qt::ControlModifier || event->button() != Qt::LeftButton) return mousePressEvent(event);
  const Hit hit = hitAt(event->position());
  if (clickClosedScope_ || enter(hit) || !viewRect().contains(event->position())) return;
  const int scope = hit.entity || zoom_ < kLeastOverviewZoom ? -1 : scopeAt(event->position(), false);
  if (scope >= 0) return Q_EMIT scopeClosed(scope);
  if (zoom_ < kReadableZoom) zoomAbout(event->position(), 1);
}

void Canvas::keyPressEvent(QKeyEvent* event) {
  static const std::map<int, Direction> kDirections{{Qt::Key_Up, Direction::Up},
                                                    {Qt::Key_Down, Direction::Down},
                                                    {Qt::Key_Left, Direction::Left},
                                                    {Qt::Key_Right, Direction::Right}};
  if (!hasCards()) return QWidget::keyPressEvent(event);
  const int key = event->key();
  const int selected = emphasis_.selectedCard;
  const std::span<const int> downwards = scene_->cardIndex.all();
  if (kDirections.contains(key)) {
    pick(selected < 0 ? downwards.front() : neighbourOf(*scene_, selected, kDirections.at(key)));
  } else if (key == Qt::Key_Home || key == Qt::Key_End) {
    pick(key == Qt::Key_Home ? downwards.front() : downwards.back());
  } else if (key == Qt::Key_PageUp || key == Qt::Key_PageDown) {
    pin(origin_, {viewRect().center().x(), (key == Qt::Key_PageUp ? 0.9 : -0.9) * height()});
  } else if (key == Qt::Key_Return && selected >= 0) {
    enter(scene_->hitAt(topCentre(scene_->geometry.boxes[selected]) + QPointF(0, 1), 0));
  } else {
    QWidget::keyPressEvent(event);
  }
}

}  // namespace passlens::views
