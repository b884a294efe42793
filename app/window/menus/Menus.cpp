#include "app/window/menus/Menus.h"

#include <QMenuBar>
#include <QMessageBox>

#include "views/graph/GraphPane.h"

namespace passlens::app {
namespace {

void fillGraphMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  bench.graph().fillMenu(*menu);
  menu->addSeparator();
  menu->addActions(bench.actions().allNamed({"back", "forward"}));
  menu->addAction("Model &properties", Qt::CTRL | Qt::Key_Return, &document,
                  [&document] { document.select({document.selection().module}); });
}

void fillHelpMenu(QMenu* menu, Workbench& bench) {
  menu->addAction("&About PassLens", &bench, [&bench] {
    QMessageBox::about(&bench.window(), "About PassLens",
                       "PassLens " PASSLENS_VERSION
                       "\n\nAn IR inspector and pass debugger for .tflite and .circle models.");
  });
}

}  // namespace

void makeMenus(Workbench& bench) {
  QMenuBar& bar = *bench.window().menuBar();
  fillFileMenu(bar.addMenu("&File"), bench);
  fillEditMenu(bar.addMenu("&Edit"), bench);
  fillGraphMenu(bar.addMenu("&Graph"), bench);
  fillPassesMenu(bar.addMenu("&Passes"), bench);
  fillDebugMenu(bar.addMenu("&Debug"), bench);
  fillLoweringMenu(bar.addMenu("&Lowering"), bench);
  fillRunMenu(bar.addMenu("&Run"), bench);
  fillToolsMenu(bar.addMenu("&Tools"), bench);
  fillExamplesMenu(bar.addMenu("E&xamples"), bench);
  fillWindowMenu(bar.addMenu("&Window"), bench);
  fillHelpMenu(bar.addMenu("&Help"), bench);
}

}  // namespace passlens::app
