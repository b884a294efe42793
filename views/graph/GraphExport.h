#pragma once

#include <filesystem>
#include <stop_token>

#include "core/ir/Model.h"
#include "views/graph/GraphView.h"

class QWidget;

namespace passlens::views {

struct Scene;

/// Draws one module in the format that the extension names: .svg, .png, .pdf or .dot. Throws InvalidInput for another.
/// A QGuiApplication must exist.
void exportGraph(const Model& model, ModuleId module, GraphView view, const std::filesystem::path& file);

/// The same for a scene that is already laid out, with its diff and its cards' heat, if any. Throws Cancelled.
void exportScene(const Scene& scene, const std::filesystem::path& file, const std::vector<float>& heat = {},
                 const std::stop_token& stop = {});

/// Draws a widget as it is on the screen, as .svg, .png or .pdf.
void exportWidget(QWidget& widget, const std::filesystem::path& file);

}  // namespace passlens::views
