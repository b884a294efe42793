// What the commands that draw have in common.
#pragma once

#include "app/batch/Command.h"
#include "views/graph/GraphView.h"

class QGuiApplication;

namespace passlens::app {

/// Text is measured with fonts, which need an application, though no display.
class Fonts {
public:
  Fonts();
  ~Fonts();

private:
  std::unique_ptr<QGuiApplication> application_;
};

/// From --view.
views::GraphView viewOf(const Arguments& arguments);

/// The first always passes, since a model without one is drawn empty.
void requireSubgraph(const Model& model, std::uint32_t subgraph);

}  // namespace passlens::app
