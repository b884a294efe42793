#include "app/batch/Drawing.h"

#include <QGuiApplication>
#include <QLoggingCategory>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::app {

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
