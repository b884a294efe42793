#pragma once

#include <set>

#include "views/Theme.h"
#include "views/graph/Scene.h"

class QPainter;
class QTransform;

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

/// Paints the part of the scene in `visible`, in the scene's coordinates, with the detail that suits the zoom.
/// If it is stopped, it leaves the picture unfinished.
void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, double zoom, const Theme& theme,
                const Emphasis& emphasis = {}, const std::stop_token& stop = {});

/// Paints every card as a speck, for a map. `transform` may squeeze the two directions differently.
void paintOverview(QPainter& painter, const Scene& scene, const QTransform& transform, const Theme& theme,
                   const Emphasis& emphasis);

}  // namespace passlens::views
