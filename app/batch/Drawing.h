// What the commands that draw have in common.
#pragma once

#include "core/ir/Model.h"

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

/// The first always passes, since a model without one is drawn empty.
void requireSubgraph(const Model& model, std::uint32_t subgraph);

}  // namespace passlens::app
