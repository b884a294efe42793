#include "views/graph/SceneDrawing.h"

#include <cmath>

namespace passlens::views {
namespace {

using metrics::Face;
using metrics::kPadding;

constexpr double kBodyZoom = 0.45;  // Below it, a card shows only its title.
constexpr double kRadius = 6;
constexpr double kSheetOffset = 3;
constexpr float kDimmed = 0.22F;

double radiusOf(const Card& card) { return card.style == Card::Style::Terminal ? metrics::kHeader / 2.0 : kRadius; }

QColor withOpacity(QColor colour, float opacity) {
  colour.setAlphaF(opacity);
  return colour;
}

Stroke dashed(const QColor& colour, double width) { return {colour, width, 4, 2}; }

class Drawer {
public:
  Drawer(Surface& surface, const Viewport& viewport)
      : surface_(surface),
        viewport_(viewport),
        scene_(viewport.scene),
        theme_(viewport.theme),
        emphasis_(viewport.emphasis),
        reach_(viewport.reach()),
        isNear_(viewport.zoom >= kBodyZoom) {}

  void drawAll() {
    const std::span<const int> cards = viewport_.inReach(scene_.cardIndex);
    drawBands();
    for (const int card : cards) drawHalos(card);
    drawArrows();
    for (const int stub : viewport_.inReach(scene_.stubIndex)) drawStub(stub);
    for (const int card : cards) {
      if (isWanted(scene_.geometry.boxes[card])) drawCard(card);
    }
    drawBandTitles();
  }

  void drawBands() {
    for (const Band& band : scene_.bands) {
      if (!isWanted(band.box)) continue;
      box(band.box & reach_.adjusted(-20, -20, 20, 20), 2 * kRadius,
          withOpacity(band.colour, theme_.dark ? 0.1F : 0.05F), {theme_.tint(band.colour, 0.3), isNear_ ? 1.0 : 0.0});
    }
  }

  void drawBandTitles() {
    for (const Band& band : scene_.bands) {
      if (!isNear_ || !isWanted(band.box)) continue;
      const QRectF place = band.titleBox(viewport_.visible);
      box(place, place.height() / 2, theme_.tint(band.colour, 0.18));
      text(place, band.title, {Face::Body, theme_.ink(band.colour), Qt::AlignHCenter});
    }
  }

  void drawArrows() {
    for (const int index : viewport_.inReach(scene_.arrowIndex)) {
      const Arrow& arrow = scene_.arrows[index];
      const layout::Route route = scene_.geometry.routes[index];
      QRectF bounds;
      for (const QPointF& point : route) bounds |= QRectF(point, QSizeF(1, 1));
      if (isWanted(bounds)) drawRoute(route, strokeOf(arrow, isLit(arrow)));
    }
    if (!isNear_) return;
    for (const ArrowLabel& each : scene_.labelsBetween(reach_.top(), reach_.bottom())) {
      if (isWanted(each.box)) drawLabel(each);
    }
  }

private:
  bool isWanted(const QRectF& bounds) const { return bounds.intersects(reach_) && !viewport_.stop.stop_requested(); }
  bool isLit(int card) const { return emphasis_.lit.empty() || emphasis_.lit[card]; }
  bool isLit(const Arrow& arrow) const { return isLit(arrow.from) && isLit(arrow.to); }
  static QColor shown(const QColor& colour, bool lit) { return lit ? colour : withOpacity(colour, kDimmed); }

  void box(const QRectF& rect, double radius, const QColor& fill, const Stroke& outline = {}) {
    surface_.box(rect, radius, fill, outline);
  }

  void text(const QRectF& rect, std::string_view content, const Lettering& lettering) {
    if (!content.empty()) surface_.text(rect, content, lettering);
  }

  bool isSelected(const Arrow& arrow) const {
    if (!emphasis_.selection) return false;
    const auto isChosen = [&](int card) { return scene_.cards[card].entity == emphasis_.selection; };
    return arrow.entity == emphasis_.selection || isChosen(arrow.from) || isChosen(arrow.to);
  }

  Stroke strokeOf(const Arrow& arrow, bool lit) const {
    const bool selected = isSelected(arrow);
    const QColor colour = selected ? theme_.accent : arrow.ghost ? theme_.tint(theme_.removed, 0.55) : theme_.edge;
    if (!isNear_) return {shown(colour, lit), 0};
    const double dash = arrow.ghost ? 2 : arrow.indirect ? 5 : 0;
    return {shown(colour, lit), selected ? 2 : 1.25, dash, dash > 0 ? 2.5 : 0};
  }

  void drawRoute(const layout::Route& route, const Stroke& stroke) {
    constexpr double kHeadLength = 7;
    surface_.curve(route, stroke);
    if (!isNear_) return;
    const QPointF tip = route.back();
    QPointF back = route[route.size() - 2] - tip;
    if (back.manhattanLength() < 1) back = route[route.size() - 4] - tip;
    back *= kHeadLength / std::max(std::hypot(back.x(), back.y()), 1e-9);
    const QPointF side(-back.y() / 2, back.x() / 2);
    surface_.triangle({tip, tip + back + side, tip + back - side}, stroke.colour);
  }

  void drawLabel(const ArrowLabel& shownLabel) {
    const Arrow& arrow = scene_.arrows[shownLabel.arrow];
    box(shownLabel.box, kRadius, shown(theme_.canvas, isLit(arrow)));
    text(shownLabel.box, shownLabel.text,
         {Face::Small, shown(isSelected(arrow) ? theme_.accent : theme_.faintText, isLit(arrow)), Qt::AlignHCenter});
  }

  void drawStub(int index) {
    const layout::Stub& stub = scene_.geometry.stubs[index];
    const bool lit = isLit(stub.node);
    const Stroke stroke = strokeOf(scene_.arrows[stub.links[0]], lit);
    drawRoute(stub.route, stroke);
    box(stub.box, stub.box.height() / 2, shown(theme_.canvas, lit), dashed(stroke.colour, 1));
    if (!isNear_) return;
    text(stub.box.adjusted(kPadding, 0, -kPadding, 0), scene_.stubLabel(index),
         {Face::Small, shown(theme_.faintText, lit), Qt::AlignHCenter});
  }

  void drawCornerMark(QPointF centre, const QColor& colour, const QString& symbol) {
    const QRectF disc(centre - QPointF(9, 9), QSizeF(18, 18));
    box(disc, 9, colour, {theme_.canvas, 1.5});
    text(disc.translated(0, -0.5), symbol.toStdString(), {Face::Title, theme_.surface, Qt::AlignHCenter});
  }

  /// At middle distance the title alone fills the card, so that it can still be read.
  void drawLargeTitle(const Card& card, const QRectF& place, const QColor& ink) {
    const QRectF room = place.adjusted(kPadding / 2.0, 0, -kPadding / 2.0, 0);
    const double fitting = room.width() / metrics::width(card.title, Face::Title);
    const double scale = std::clamp(fitting, 1.0, place.height() > metrics::kHeader ? 2.2 : 1.6);
    text(room, card.title, {Face::Title, ink, Qt::AlignHCenter, scale});
  }

  void drawHeader(const Card& card, const QRectF& place, const QColor& colour, bool isSolid) {
    const QColor ink = isSolid ? Qt::white : card.style == Card::Style::Terminal ? theme_.text : theme_.ink(colour);
    if (!isNear_) return drawLargeTitle(card, place, ink);
    QRectF line(place.left() + kPadding, place.top(), place.width() - 2 * kPadding, metrics::kHeader);
    if (card.style == Card::Style::Terminal) line.adjust(2, 0, -2, 0);
    text(line, card.tag, {Face::Small, withOpacity(ink, 0.75F), Qt::AlignRight});
    line.setRight(line.right() - metrics::width(card.tag, Face::Small) - kPadding);
    if (!card.badge.empty()) {
      const double width = metrics::width(card.badge, Face::Small) + kPadding + 2;
      const double left = std::min(line.left() + metrics::width(card.title, Face::Title) + 7, line.right() - width);
      const QRectF pill(left, line.top() + 5, width, line.height() - 10);
      box(pill, pill.height() / 2, isSolid ? withOpacity(Qt::white, 0.22F) : theme_.tint(colour, 0.2));
      text(pill, card.badge, {Face::Small, ink, Qt::AlignHCenter});
      line.setRight(left);
    }
    text(line, card.title, {Face::Title, ink});
  }

  void drawBody(const Card& card, const QRectF& place, bool isGhost) {
    const auto inset = [](const QRectF& rect) { return rect.adjusted(kPadding, 0, -kPadding, 0); };
    text(inset(metrics::rowRect(card, place, -1)), card.detail, {Face::Body, theme_.faintText});
    for (int index = 0; const CardRow& row : card.rows) {
      const QRectF rect = metrics::rowRect(card, place, index++);
      const bool selected = row.entity && row.entity == emphasis_.selection;
      if (selected || row.mark) {
        box(rect.adjusted(3, 0.5, -3, -0.5), 3,
            theme_.tint(selected ? theme_.accent : theme_.colourOf(*row.mark), 0.2));
      }
      QRectF line = inset(rect);
      text(line, row.key, {Face::Body, row.value.empty() ? theme_.text : theme_.faintText});
      line.setLeft(line.left() + metrics::width(row.key, Face::Body) + kPadding);
      const QColor& ink = isGhost ? theme_.faintText : row.callee ? theme_.accent : theme_.text;
      text(line, row.value, {Face::Body, ink, Qt::AlignRight});
    }
  }

  void drawFrame(const Card& card, const QRectF& place, const QColor& colour, bool isSolid) {
    const double radius = radiusOf(card);
    if (card.mark == DiffKind::Removed) return box(place, radius, theme_.tint(colour, 0.05), dashed(colour, 1.3));
    const Stroke outline{theme_.tint(colour, 0.55), isNear_ ? 1.0 : 0.0};
    if (!isSolid) {
      return box(place, radius, theme_.tint(colour, card.style == Card::Style::Terminal ? 0.16 : 0.04), outline);
    }
    if (place.height() <= metrics::kHeader || !isNear_) return box(place, radius, colour);
    box(place.adjusted(0.5, 0.5, -0.5, -0.5), radius, theme_.surface, outline);
    box({place.topLeft(), QSizeF(place.width(), metrics::kHeader - 1)}, radius, colour);
    box({place.left(), place.top() + metrics::kHeader / 2.0, place.width(), metrics::kHeader / 2.0}, 0, colour);
  }

  void drawHalos(int index) {
    const Card& card = scene_.cards[index];
    const auto halo = [&](double gap, const QColor& ring, double width) {
      const double far = gap + (card.fold.empty() ? 0 : 2 * kSheetOffset);
      box(scene_.geometry.boxes[index].adjusted(-gap, -gap, far, far), radiusOf(card) + gap, theme_.tint(ring, 0.2),
          {ring, width / std::min(viewport_.zoom, 1.0)});
    };
    const bool isRinged = card.mark && card.mark != DiffKind::Removed;
    if (index == emphasis_.selectedCard) {
      halo(isRinged ? 8 : 4, theme_.accent, 2);
    } else if (emphasis_.markedCards.contains(index)) {
      halo(isRinged ? 8 : 4, theme_.accent, 1.25);
    } else if (index == emphasis_.hoveredCard) {
      halo(isRinged ? 7 : 3, theme_.tint(theme_.accent, 0.4), 1);
    }
    if (isRinged && isLit(index)) halo(4, theme_.colourOf(*card.mark), 2);
  }

  void drawCard(int index) {
    const Card& card = scene_.cards[index];
    const QRectF& place = scene_.geometry.boxes[index];
    const bool isGhost = card.mark == DiffKind::Removed;
    const bool isSolid = (card.style == Card::Style::Solid || card.style == Card::Style::Stack) && !isGhost;
    const QColor colour = isGhost ? theme_.removed : cardColour(scene_, emphasis_, index);
    for (int sheet = card.fold.empty() ? 0 : 2; sheet > 0; --sheet) {
      box(place.translated(kSheetOffset * sheet, kSheetOffset * sheet), radiusOf(card), theme_.surface,
          {theme_.tint(colour, 0.4)});
    }
    drawFrame(card, place, colour, isSolid);
    drawHeader(card, place, colour, isSolid);
    if (isNear_) drawBody(card, place, isGhost);
    if (!isLit(index))
      return box(place.adjusted(-1, -1, 1, 1), radiusOf(card), withOpacity(theme_.canvas, 1 - kDimmed));
    if (card.mark) drawCornerMark(place.topLeft() - QPointF(3, 3), theme_.colourOf(*card.mark), symbolOf(*card.mark));
    if (emphasis_.markedCards.contains(index)) drawCornerMark(place.bottomLeft() + QPointF(-3, 3), theme_.accent, "✓");
    if (emphasis_.faultyCards.contains(index)) drawCornerMark(place.topRight() + QPointF(3, -3), theme_.error, "!");
  }

  Surface& surface_;
  const Viewport& viewport_;
  const Scene& scene_;
  const Theme& theme_;
  const Emphasis& emphasis_;
  QRectF reach_;
  bool isNear_;
};

}  // namespace

double Lettering::baselineIn(const QRectF& rect) const {
  constexpr double kEmsBelowMiddle = 0.36;
  return rect.center().y() + kEmsBelowMiddle * metrics::font(face).pixelSize() * scale;
}

QRectF Viewport::reach() const { return visible.adjusted(-100, -20, 100, 20); }

QColor cardColour(const Scene& scene, const Emphasis& emphasis, int card) {
  return emphasis.heat.empty() ? QColor(scene.cards[card].colour) : heatColour(emphasis.heat[card]);
}

void drawScene(Surface& surface, const Viewport& viewport) { Drawer(surface, viewport).drawAll(); }
void drawBands(Surface& surface, const Viewport& viewport) { Drawer(surface, viewport).drawBands(); }
void drawArrows(Surface& surface, const Viewport& viewport) { Drawer(surface, viewport).drawArrows(); }

}  // namespace passlens::views
