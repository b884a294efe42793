#include "views/graph/ScenePainter.h"

#include <QPainter>
#include <QPainterPath>

namespace passlens::views {
namespace {

// The zooms below which detail is dropped.
constexpr double kCardZoom = 0.22;
constexpr double kArrowZoom = 0.04;
constexpr std::size_t kMostBlocks = 2500;
constexpr std::size_t kMostCurves = 400;

QPen penFor(const Stroke& stroke) {
  if (stroke.colour.alpha() == 0) return Qt::NoPen;
  QPen pen(stroke.colour, stroke.width);
  if (stroke.dash > 0) pen.setDashPattern({stroke.dash, stroke.gap});
  return pen;
}

class PainterSurface : public Surface {
public:
  explicit PainterSurface(QPainter& painter) : painter_(painter) {}

  void box(const QRectF& rect, double radius, const QColor& fill, const Stroke& outline) override {
    painter_.setPen(penFor(outline));
    painter_.setBrush(fill);
    painter_.drawRoundedRect(rect, radius, radius);
  }

  void curve(const layout::Route& route, const Stroke& stroke) override {
    QPainterPath path(route[0]);
    for (std::size_t next = 1; next + 2 < route.size(); next += 3) {
      path.cubicTo(route[next], route[next + 1], route[next + 2]);
    }
    painter_.strokePath(path, penFor(stroke));
  }

  void triangle(const std::array<QPointF, 3>& corners, const QColor& fill) override {
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(fill);
    painter_.drawConvexPolygon(corners.data(), static_cast<int>(corners.size()));
  }

  void text(const QRectF& rect, std::string_view content, const Lettering& lettering) override {
    const QFont& font = metrics::font(lettering.face);
    const double room = rect.width() / lettering.scale;
    painter_.setFont(font);
    painter_.setPen(lettering.colour);
    QString shown = qt(content);
    if (metrics::width(content, lettering.face) > room + 1) {
      shown = painter_.fontMetrics().elidedText(shown, Qt::ElideMiddle, static_cast<int>(room));
    }
    const double spare = lettering.alignment == Qt::AlignLeft ? 0 : room - QFontMetricsF(font).horizontalAdvance(shown);
    const double indent = lettering.alignment == Qt::AlignRight ? spare : spare / 2;
    const QPointF start(rect.left() + indent * lettering.scale, lettering.baselineIn(rect));
    if (lettering.scale == 1) return painter_.drawText(start, shown);
    const QTransform transform = painter_.transform();
    painter_.scale(lettering.scale, lettering.scale);
    painter_.drawText(start / lettering.scale, shown);
    painter_.setTransform(transform);
  }

private:
  QPainter& painter_;
};

/// From afar a card is a block of colour. Changed and lit cards are drawn larger and last, and where many cards share
/// a pixel only some are drawn.
void paintBlocks(QPainter& painter, const Scene& scene, std::span<const int> cards, const QTransform& transform,
                 const Theme& theme, const Emphasis& emphasis) {
  const bool isSearching = !emphasis.lit.empty();
  const auto paintSome = [&](std::span<const int> some, QSizeF least, const auto& colourOf) {
    for (std::size_t next = 0; next < some.size(); next += some.size() / kMostBlocks + 1) {
      QRectF box = transform.mapRect(scene.geometry.boxes[some[next]]);
      const QPointF centre = box.center();
      box.setSize(box.size().expandedTo(least));
      box.moveCenter(centre);
      painter.fillRect(box, colourOf(some[next]));
    }
  };
  const auto ownColour = [&](int card) { return cardColour(scene, emphasis, card); };
  const double strength = isSearching ? 0.2 : scene.changed.empty() ? 0.8 : 0.35;
  paintSome(cards, {3, 1}, [&](int card) { return theme.tint(ownColour(card), strength); });

  std::vector<int> special;
  if (isSearching) {
    std::ranges::copy_if(cards, std::back_inserter(special), [&](int card) { return emphasis.lit[card]; });
  } else if (!cards.empty()) {
    const auto topOf = [&](int card) { return scene.geometry.boxes[card].top(); };
    special.assign(std::ranges::lower_bound(scene.changed, topOf(cards.front()), {}, topOf),
                   std::ranges::upper_bound(scene.changed, topOf(cards.back()), {}, topOf));
  }
  paintSome(special, {10, 2},
            [&](int card) { return isSearching ? ownColour(card) : theme.colourOf(*scene.cards[card].mark); });
  special.assign(emphasis.markedCards.begin(), emphasis.markedCards.end());
  paintSome(special, {10, 2}, [&](int /*card*/) { return theme.accent; });
}

void paintStraightArrows(QPainter& painter, const Viewport& viewport, std::span<const int> arrows) {
  QList<QLineF> lines;
  for (const int index : arrows) {
    const layout::Route route = viewport.scene.geometry.routes[index];
    for (std::size_t end = 3; end < route.size(); end += 3) lines.emplace_back(route[end - 3], route[end]);
  }
  painter.setPen(QPen(viewport.theme.edge, 0));
  painter.drawLines(lines);
}

void paintFromAfar(QPainter& painter, const Viewport& viewport) {
  const Scene& scene = viewport.scene;
  PainterSurface surface(painter);
  drawBands(surface, viewport);
  if (const std::span<const int> arrows = viewport.inReach(scene.arrowIndex); viewport.zoom >= kArrowZoom) {
    arrows.size() > kMostCurves ? paintStraightArrows(painter, viewport, arrows) : drawArrows(surface, viewport);
  }
  const QTransform transform = painter.transform();
  painter.resetTransform();
  paintBlocks(painter, scene, viewport.inReach(scene.cardIndex), transform, viewport.theme, viewport.emphasis);
  if (viewport.emphasis.selectedCard < 0) return;
  surface.box(transform.mapRect(scene.geometry.boxes[viewport.emphasis.selectedCard]).adjusted(-3, -3, 3, 3), 0,
              Qt::transparent, {viewport.theme.accent, 2});
}

}  // namespace

void paintScene(QPainter& painter, const Viewport& viewport) {
  const bool showsCards = viewport.zoom >= kCardZoom;
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing, showsCards);
  PainterSurface surface(painter);
  showsCards ? drawScene(surface, viewport) : paintFromAfar(painter, viewport);
  painter.restore();
}

void paintOverview(QPainter& painter, const Scene& scene, const QTransform& transform, const Theme& theme,
                   const Emphasis& emphasis) {
  paintBlocks(painter, scene, scene.cardIndex.all(), transform, theme, emphasis);
}

}  // namespace passlens::views
