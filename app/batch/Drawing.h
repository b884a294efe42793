// What the commands that draw have in common.
#pragma once

#include "app/commands/Options.h"
#include "views/graph/GraphView.h"

class QGuiApplication;

namespace passlens::app {

struct DrawingOptions {
  views::GraphView view = views::GraphView::Op;
  std::uint32_t subgraph = 0;
  std::string file;
};

/// Gives the option of the file.
CLI::Option* addDrawingOptions(CLI::App& command, DrawingOptions& drawing);

/// Text is measured with fonts, which need an application, though no display.
class Fonts {
public:
  Fonts();
  ~Fonts();

private:
  std::unique_ptr<QGuiApplication> application_;
};

/// The first always passes, since a model without one is drawn empty.
void requireSubgraph(const Model& model, std::uint32_t subgraph);

}  // namespace passlens::app
