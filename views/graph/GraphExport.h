#pragma once

#include <filesystem>

#include "core/ir/Model.h"
#include "views/graph/GraphView.h"

namespace passlens::views {

struct Scene;

/// Draws one module in the format that the extension names: .svg, .png, .pdf or .dot. Throws InvalidInput for another.
/// A QGuiApplication must exist.
void exportGraph(const Model& model, ModuleId module, GraphView view, const std::filesystem::path& file);

/// The same for a scene that is already laid out, with its diff.
void exportScene(const Scene& scene, const std::filesystem::path& file);

}  // namespace passlens::views
