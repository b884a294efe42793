#include "app/batch/Drawing.h"

#include <QGuiApplication>
#include <QLoggingCategory>

#include "app/ViewOption.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::app {

CLI::Option* addDrawingOptions(CLI::App& command, DrawingOptions& drawing) {
  addViewOption(command, drawing.view);
  command.add_option("--subgraph", drawing.subgraph, "The one to draw")->capture_default_str();
  return command.add_option("-o,--output", drawing.file, "Draw it in a .svg, .png, .pdf or .dot file");
}

Fonts::Fonts() {
  qputenv("QT_QPA_PLATFORM", "offscreen");
  QLoggingCategory::setFilterRules("default.warning=false");  // Such as that there is no desktop session.
  static int argc = 1;
  static std::string name = "passlens";
  static std::array<char*, 2> argv{name.data(), nullptr};
  application_ = std::make_unique<QGuiApplication>(argc, argv.data());
}

Fonts::~Fonts() = default;

void requireSubgraph(const Model& model, std::uint32_t subgraph) {
  require(subgraph == 0 || subgraph < model.modules().size(), "the model has {}, so there is no subgraph {}",
          counted(model.modules().size(), "subgraph"), subgraph);
}

}  // namespace passlens::app
