#include "views/graph/ScenePainter.h"

#include <QPainter>
#include <QPainterPath>
#include <cmath>

namespace passlens::views {
namespace {

using metrics::Face;
using metrics::kPadding;

// The zooms below which detail is dropped.
constexpr double kBodyZoom = 0.45;
constexpr double kTitleZoom = 0.22;
constexpr double kArrowZoom = 0.04;
constexpr std::size_t kMostBlocks = 2500;
constexpr std::size_t kMostCurves = 400;
constexpr double kRadius = 6;
constexpr double kSheetOffset = 3;
constexpr double kDimmed = 0.22;
constexpr QPointF kSlack(100, 20);  // Labels and halos reach this far out of their boxes.

double radiusOf(const Card& card) { return card.style == Card::Style::Terminal ? metrics::kHeader / 2.0 : kRadius; }

QColor cardColour(const Scene& scene, const Emphasis& emphasis, int card) {
  return emphasis.heat.empty() ? QColor(scene.cards[card].colour) : heatColour(emphasis.heat[card]);
}

/// From afar a card is a block of colour. Changed and lit cards are drawn larger and last, and where many cards share
/// a pixel only some are drawn.
void paintSpecks(QPainter& painter, const Scene& scene, std::span<const int> cards, const QTransform& transform,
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
  if (isSearching || !scene.changed.empty()) {
    std::ranges::copy_if(cards, std::back_inserter(special), [&](int card) {
      return isSearching ? emphasis.lit[card] : scene.cards[card].mark.has_value();
    });
  }
  paintSome(special, {10, 2},
            [&](int card) { return isSearching ? ownColour(card) : theme.colourOf(*scene.cards[card].mark); });
  special.assign(emphasis.markedCards.begin(), emphasis.markedCards.end());
  paintSome(special, {10, 2}, [&](int /*card*/) { return theme.accent; });
}

class ScenePainter {
public:
  ScenePainter(QPainter& painter, const Scene& scene, const QRectF& visible, double zoom, const Theme& theme,
               const Emphasis& emphasis)
      : painter_(painter),
        scene_(scene),
        visible_(visible.adjusted(-kSlack.x(), -kSlack.y(), kSlack.x(), kSlack.y())),
        zoom_(zoom),
        theme_(theme),
        emphasis_(emphasis) {}

  void paint(const std::stop_token& stop) {
    const std::span<const int> cards = inView(scene_.cardIndex);
    const bool isFar = zoom_ < kTitleZoom;
    painter_.setRenderHint(QPainter::Antialiasing, !isFar);
    for (const PhaseBand& band : scene_.bands) paintBand(band);
    for (const int card : isFar ? std::span<const int>() : cards) paintHalos(card);
    if (zoom_ >= kArrowZoom) paintArrows(stop);
    if (isFar) return paintBlocks(cards);
    for (const int stub : inView(scene_.stubIndex)) paintStub(stub);
    painter_.setOpacity(1);
    for (const int card : cards) {
      if (scene_.geometry.boxes[card].intersects(visible_) && !stop.stop_requested()) paintCard(card);
    }
  }

private:
  std::span<const int> inView(const HeightIndex& index) const { return index.near(visible_.top(), visible_.bottom()); }
  bool isLit(int card) const { return emphasis_.lit.empty() || emphasis_.lit[card]; }

  /// Too long a text loses its middle, since names differ most at their ends.
  void text(const QRectF& rect, std::string_view content, Face face, const QColor& colour, Qt::Alignment alignment) {
    if (content.empty()) return;
    painter_.setFont(metrics::font(face));
    painter_.setPen(colour);
    QString shown = qt(content);
    if (metrics::width(content, face) > rect.width() + 1) {
      shown = painter_.fontMetrics().elidedText(shown, Qt::ElideMiddle, static_cast<int>(rect.width()));
    }
    constexpr double kBaseline = 0.36;  // Below the middle, in ems.
    const QPointF left(rect.left(), rect.center().y() + kBaseline * metrics::font(face).pixelSize());
    const double spare =
        alignment == Qt::AlignLeft ? 0 : rect.width() - QFontMetricsF(metrics::font(face)).horizontalAdvance(shown);
    painter_.drawText(left + QPointF(alignment == Qt::AlignRight ? spare : spare / 2, 0), shown);
  }

  void rounded(const QRectF& rect, double radius, const QBrush& brush, const QPen& pen = Qt::NoPen) {
    painter_.setPen(pen);
    painter_.setBrush(brush);
    painter_.drawRoundedRect(rect, radius, radius);
  }

  void paintBand(const PhaseBand& band) {
    if (!band.box.intersects(visible_)) return;
    const QRectF shown = band.box & visible_.adjusted(-20, -20, 20, 20);
    QColor wash(band.colour);
    wash.setAlpha(theme_.dark ? 36 : 20);
    rounded(shown, 2 * kRadius, wash);
    if (zoom_ < kBodyZoom) return;
    const double top = std::max(band.box.top(), visible_.top() + kSlack.y());
    const double left = std::max(band.box.left(), visible_.left() + kSlack.x());
    text({left + kPadding, top + 4, band.box.width(), metrics::kRow}, band.title, Face::Small, theme_.ink(band.colour),
         Qt::AlignLeft);
  }

  bool isSelected(const Arrow& arrow) const {
    if (!emphasis_.selection) return false;
    const auto isChosen = [&](int card) { return scene_.cards[card].entity == emphasis_.selection; };
    return arrow.entity == emphasis_.selection || isChosen(arrow.from) || isChosen(arrow.to);
  }

  QPen penFor(const Arrow& arrow) const {
    const bool selected = isSelected(arrow);
    QPen pen(selected      ? theme_.accent
             : arrow.ghost ? theme_.tint(theme_.removed, 0.55)
                           : theme_.edge,
             selected ? 2 : 1.25);
    if (zoom_ < kBodyZoom) {
      pen.setWidth(0);
    } else if (arrow.ghost || arrow.indirect) {
      pen.setDashPattern({arrow.ghost ? 2.0 : 5.0, 2.5});
    }
    return pen;
  }

  void paintRoute(const layout::Route& route, const Arrow& arrow) {
    constexpr double kHeadLength = 7;
    QPainterPath path(route[0]);
    for (std::size_t next = 1; next + 2 < route.size(); next += 3) {
      path.cubicTo(route[next], route[next + 1], route[next + 2]);
    }
    const QPen pen = penFor(arrow);
    painter_.strokePath(path, pen);
    if (zoom_ < kBodyZoom) return;
    const QPointF tip = route.back();
    QPointF back = route[route.size() - 2] - tip;
    if (back.manhattanLength() < 1) back = route[route.size() - 4] - tip;
    back *= kHeadLength / std::max(std::hypot(back.x(), back.y()), 1e-9);
    const QPointF side(-back.y() / 2, back.x() / 2);
    const std::array head{tip, tip + back + side, tip + back - side};
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(pen.color());
    painter_.drawConvexPolygon(head.data(), head.size());
  }

  void paintArrows(const std::stop_token& stop) {
    const std::span<const int> arrows = inView(scene_.arrowIndex);
    if (arrows.size() > kMostCurves && zoom_ < kTitleZoom) {
      QList<QLineF> lines;
      for (const int index : arrows) {
        const layout::Route& route = scene_.geometry.routes[index];
        for (std::size_t end = 3; end < route.size(); end += 3) lines.emplace_back(route[end - 3], route[end]);
      }
      painter_.setPen(QPen(theme_.edge, 0));
      return painter_.drawLines(lines);
    }
    for (const bool labels : {false, true}) {
      for (const int index : arrows) {
        if (!scene_.arrowBounds[index].intersects(visible_) || stop.stop_requested()) continue;
        const Arrow& arrow = scene_.arrows[index];
        painter_.setOpacity(isLit(arrow.from) && isLit(arrow.to) ? 1 : kDimmed);
        if (!labels) {
          paintRoute(scene_.geometry.routes[index], arrow);
        } else if (const QRectF rect = scene_.labelRect(index); !rect.isNull() && zoom_ >= kBodyZoom) {
          rounded(rect, kRadius, theme_.canvas);
          text(rect, arrow.label, Face::Small, isSelected(arrow) ? theme_.accent : theme_.faintText, Qt::AlignHCenter);
        }
      }
    }
    painter_.setOpacity(1);
  }

  void paintStub(int index) {
    const layout::Stub& stub = scene_.geometry.stubs[index];
    const Arrow& arrow = scene_.arrows[stub.links[0]];
    painter_.setOpacity(isLit(stub.node) ? 1 : kDimmed);
    paintRoute(stub.route, arrow);
    rounded(stub.box, stub.box.height() / 2, theme_.canvas, QPen(penFor(arrow).color(), 1, Qt::DashLine));
    if (zoom_ < kBodyZoom) return;
    text(stub.box.adjusted(kPadding, 0, -kPadding, 0), (stub.outgoing ? "↓ " : "↑ ") + scene_.stubLabels[index],
         Face::Small, theme_.faintText, Qt::AlignHCenter);
  }

  void paintBlocks(std::span<const int> cards) {
    const QTransform transform = painter_.transform();
    painter_.resetTransform();
    paintSpecks(painter_, scene_, cards, transform, theme_, emphasis_);
    if (emphasis_.selectedCard < 0) return;
    painter_.setPen(QPen(theme_.accent, 2));
    painter_.setBrush(Qt::NoBrush);
    painter_.drawRect(transform.mapRect(scene_.geometry.boxes[emphasis_.selectedCard]).adjusted(-3, -3, 3, 3));
  }

  void paintCornerMark(QPointF centre, const QColor& colour, const QString& symbol) {
    const QRectF disc(centre - QPointF(9, 9), QSizeF(18, 18));
    rounded(disc, 9, colour, QPen(theme_.canvas, 1.5));
    text(disc.translated(0, -0.5), symbol.toStdString(), Face::Title, theme_.surface, Qt::AlignHCenter);
  }

  /// At middle distance the title alone fills the card, so that it can still be read.
  void paintLargeTitle(const Card& card, const QRectF& box, const QColor& ink) {
    const double fitting = (box.width() - kPadding) / metrics::width(card.title, Face::Title);
    const double scale = std::clamp(fitting, 1.0, box.height() > metrics::kHeader ? 2.2 : 1.6);
    const double width = (box.width() - kPadding) / scale;
    const QTransform transform = painter_.transform();
    painter_.translate(box.center());
    painter_.scale(scale, scale);
    text({-width / 2, -1, width, 2}, card.title, Face::Title, ink, Qt::AlignHCenter);
    painter_.setTransform(transform);
  }

  void paintHeader(const Card& card, const QRectF& box, const QColor& colour, bool isSolid) {
    const QColor ink = isSolid ? Qt::white : card.style == Card::Style::Terminal ? theme_.text : theme_.ink(colour);
    QRectF line(box.left() + kPadding, box.top(), box.width() - 2 * kPadding, metrics::kHeader);
    if (card.style == Card::Style::Terminal) line.adjust(2, 0, -2, 0);
    if (zoom_ < kBodyZoom) return paintLargeTitle(card, box, ink);
    QColor faint = ink;
    faint.setAlpha(190);
    text(line, card.tag, Face::Small, faint, Qt::AlignRight);
    line.setRight(line.right() - metrics::width(card.tag, Face::Small) - kPadding);
    if (!card.badge.empty()) {
      const double width = metrics::width(card.badge, Face::Small) + kPadding + 2;
      const double left = std::min(line.left() + metrics::width(card.title, Face::Title) + 7, line.right() - width);
      const QRectF pill(left, line.top() + 5, width, line.height() - 10);
      rounded(pill, pill.height() / 2, isSolid ? QColor(255, 255, 255, 56) : theme_.tint(colour, 0.2));
      text(pill, card.badge, Face::Small, ink, Qt::AlignHCenter);
      line.setRight(left);
    }
    text(line, card.title, Face::Title, ink, Qt::AlignLeft);
  }

  void paintBody(const Card& card, const QRectF& box, bool isGhost) {
    const auto inset = [](const QRectF& rect) { return rect.adjusted(kPadding, 0, -kPadding, 0); };
    text(inset(metrics::rowRect(card, box, -1)), card.detail, Face::Body, theme_.faintText, Qt::AlignLeft);
    for (int index = 0; const CardRow& row : card.rows) {
      const QRectF rect = metrics::rowRect(card, box, index++);
      const bool selected = row.entity && row.entity == emphasis_.selection;
      if (selected || row.mark) {
        rounded(rect.adjusted(3, 0.5, -3, -0.5), 3,
                theme_.tint(selected ? theme_.accent : theme_.colourOf(*row.mark), 0.2));
      }
      QRectF line = inset(rect);
      text(line, row.key, Face::Body, row.value.empty() ? theme_.text : theme_.faintText, Qt::AlignLeft);
      line.setLeft(line.left() + metrics::width(row.key, Face::Body) + kPadding);
      const QColor& ink = isGhost ? theme_.faintText : row.callee ? theme_.accent : theme_.text;
      text(line, row.value, Face::Body, ink, Qt::AlignRight);
    }
  }

  void paintFrame(const Card& card, const QRectF& box, const QColor& colour, bool isSolid) {
    const double radius = radiusOf(card);
    if (card.mark == DiffKind::Removed) {
      return rounded(box, radius, theme_.tint(colour, 0.05), QPen(colour, 1.3, Qt::DashLine));
    }
    const QPen outline(theme_.tint(colour, 0.55), zoom_ < kBodyZoom ? 0 : 1);
    if (!isSolid) {
      return rounded(box, radius, theme_.tint(colour, card.style == Card::Style::Terminal ? 0.16 : 0.04), outline);
    }
    if (box.height() <= metrics::kHeader || zoom_ < kBodyZoom) return rounded(box, radius, colour);
    rounded(box.adjusted(0.5, 0.5, -0.5, -0.5), radius, theme_.surface, outline);
    rounded({box.topLeft(), QSizeF(box.width(), metrics::kHeader - 1)}, radius, colour);
    painter_.fillRect(QRectF(box.left(), box.top() + metrics::kHeader / 2.0, box.width(), metrics::kHeader / 2.0),
                      colour);
  }

  void paintHalos(int index) {
    const Card& card = scene_.cards[index];
    const auto halo = [&](double gap, const QColor& ring, double width) {
      const double far = gap + (card.style == Card::Style::Stack ? 2 * kSheetOffset : 0);
      rounded(scene_.geometry.boxes[index].adjusted(-gap, -gap, far, far), radiusOf(card) + gap, theme_.tint(ring, 0.2),
              QPen(ring, width / std::min(zoom_, 1.0)));
    };
    const bool isRinged = card.mark && card.mark != DiffKind::Removed;
    if (emphasis_.markedCards.contains(index) && index != emphasis_.selectedCard) {
      halo(isRinged ? 8 : 4, theme_.accent, 1.25);
    } else if (index == emphasis_.selectedCard) {
      halo(isRinged ? 8 : 4, theme_.accent, 2);
    } else if (index == emphasis_.hoveredCard) {
      halo(isRinged ? 7 : 3, theme_.tint(theme_.accent, 0.4), 1);
    }
    if (isRinged && isLit(index)) halo(4, theme_.colourOf(*card.mark), 2);
  }

  void paintCard(int index) {
    const Card& card = scene_.cards[index];
    const QRectF& box = scene_.geometry.boxes[index];
    const bool isGhost = card.mark == DiffKind::Removed;
    const bool isSolid = (card.style == Card::Style::Solid || card.style == Card::Style::Stack) && !isGhost;
    const QColor colour = isGhost ? theme_.removed : cardColour(scene_, emphasis_, index);
    for (int sheet = card.style == Card::Style::Stack ? 2 : 0; sheet > 0; --sheet) {
      rounded(box.translated(kSheetOffset * sheet, kSheetOffset * sheet), kRadius, theme_.surface,
              QPen(theme_.tint(colour, 0.4), 1));
    }
    paintFrame(card, box, colour, isSolid);
    paintHeader(card, box, colour, isSolid);
    if (zoom_ >= kBodyZoom) paintBody(card, box, isGhost);
    if (!isLit(index)) {
      QColor veil = theme_.canvas;
      veil.setAlphaF(1 - kDimmed);
      return rounded(box.adjusted(-1, -1, 1, 1), radiusOf(card), veil);
    }
    if (card.mark) paintCornerMark(box.topLeft() - QPointF(3, 3), theme_.colourOf(*card.mark), symbolOf(*card.mark));
    if (emphasis_.markedCards.contains(index)) paintCornerMark(box.bottomLeft() + QPointF(-3, 3), theme_.accent, "✓");
    if (emphasis_.faultyCards.contains(index)) paintCornerMark(box.topRight() + QPointF(3, -3), theme_.error, "!");
  }

  QPainter& painter_;
  const Scene& scene_;
  QRectF visible_;
  double zoom_;
  const Theme& theme_;
  const Emphasis& emphasis_;
};

}  // namespace

void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, double zoom, const Theme& theme,
                const Emphasis& emphasis, const std::stop_token& stop) {
  painter.save();
  ScenePainter(painter, scene, visible, zoom, theme, emphasis).paint(stop);
  painter.restore();
}

void paintOverview(QPainter& painter, const Scene& scene, const QTransform& transform, const Theme& theme,
                   const Emphasis& emphasis) {
  paintSpecks(painter, scene, scene.cardIndex.all(), transform, theme, emphasis);
}

}  // namespace passlens::views
