// The C++ of the stage on view.
#include "app/window/panels/PanelRegistry.h"
#include "views/panels/CodePanel.h"

namespace passlens::app {

QWidget* makeCodePanel(Workbench& bench) {
  Document& document = bench.document();
  auto* panel = new views::CodePanel;
  const auto write = [panel, &document] {
    panel->setSource([snapshot = document.snapshot(), options = document.settings().options] {
      if (!snapshot) return views::EmittedCode();
      views::EmittedCode code{engine::emitter::writeProgram(snapshot->model, options)};
      throwIfRefused(code.program);
      return code;
    });
  };
  const auto select = [panel, &document] {
    panel->select({document.selection().module, document.selectedInstr().second});
  };
  document.follow(panel, write, &Document::snapshotChanged, &Document::settingsChanged);
  document.follow(panel, select, &Document::snapshotChanged, &Document::selectionChanged);
  return panel;
}

}  // namespace passlens::app
