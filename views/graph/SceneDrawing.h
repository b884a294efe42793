// What a scene looks like, in the few shapes that a screen, a PDF and an SVG all have.
#pragma once

#include <set>

#include "views/Theme.h"
#include "views/graph/Scene.h"

namespace passlens::views {

/// What is drawn over a scene without changing it.
struct Emphasis {
  EntityRef selection;
  int selectedCard = -1;
  int hoveredCard = -1;
  std::set<int> faultyCards;
  std::set<int> markedCards;
  std::vector<bool> lit;    ///< By card. Unless it is empty, the others are dimmed.
  std::vector<float> heat;  ///< By card, from 0 to 1. Unless it is empty, it sets their colours.
};

struct Stroke {
  QColor colour = Qt::transparent;
  double width = 1;          ///< 0 is the thinnest line that can be shown.
  double dash = 0, gap = 0;  ///< In widths. Without them the line is solid.
};

struct Lettering {
  metrics::Face face;
  QColor colour;
  Qt::AlignmentFlag alignment = Qt::AlignLeft;
  double scale = 1;

  /// Of text that sits in the middle of a rectangle's height.
  double baselineIn(const QRectF& rect) const;
};

class Surface {
public:
  virtual ~Surface() = default;

  virtual void box(const QRectF& rect, double radius, const QColor& fill, const Stroke& outline) = 0;
  virtual void curve(const layout::Route& route, const Stroke& stroke) = 0;
  virtual void triangle(const std::array<QPointF, 3>& corners, const QColor& fill) = 0;
  /// One line. Too long a text loses its middle, since names differ most at their ends.
  virtual void text(const QRectF& rect, std::string_view content, const Lettering& lettering) = 0;
};

/// A part of a scene, and how it is to look.
struct Viewport {
  const Scene& scene;
  QRectF visible;  ///< In the scene's coordinates.
  double zoom;     ///< It decides only how much detail there is.
  const Theme& theme;
  const Emphasis& emphasis;
  std::stop_token stop;  ///< A picture that is stopped is left unfinished.

  /// `visible`, and as much around it as labels and halos reach out of their boxes.
  QRectF reach() const;
  std::span<const int> inReach(const HeightIndex& index) const { return index.near(reach().top(), reach().bottom()); }
};

QColor cardColour(const Scene& scene, const Emphasis& emphasis, int card);

void drawScene(Surface& surface, const Viewport& viewport);
// Two of its layers, for a picture that is too small for cards.
void drawBands(Surface& surface, const Viewport& viewport);
void drawArrows(Surface& surface, const Viewport& viewport);

}  // namespace passlens::views
