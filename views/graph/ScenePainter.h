// Scenes through a QPainter: on the screen, and in PNG and PDF.
#pragma once

#include "views/graph/SceneDrawing.h"

class QPainter;
class QTransform;

namespace passlens::views {

/// The painter must be set to the scene's coordinates.
void paintScene(QPainter& painter, const Viewport& viewport);

/// Paints every card as a speck, for a map. `transform` may squeeze the two directions differently.
void paintOverview(QPainter& painter, const Scene& scene, const QTransform& transform, const Theme& theme,
                   const Emphasis& emphasis);

}  // namespace passlens::views
