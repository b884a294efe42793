#pragma once

#include "views/graph/Scene.h"

namespace passlens::views {

enum class SvgThemes { Light, ReadersChoice };

/// What goes inside an <svg> whose viewBox is `page`: a style sheet, and the shapes that it colours. They are named
/// after the scene's module, so that one HTML page can hold several. Unless `heat` is empty, it colours the cards.
/// Throws Cancelled.
std::string svgShapes(const Scene& scene, const QRectF& page, const std::vector<float>& heat, SvgThemes themes,
                      const std::stop_token& stop = {});

}  // namespace passlens::views
