// Where the user chooses the inputs, for runs and for every tool, and sees what a run gave.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"
#include "app/window/panels/RunAnswers.h"
#include "views/panels/RunPanel.h"
#include "views/panels/WelcomePage.h"

namespace passlens::app {

QWidget* makeRunPanel(Workbench& bench) {
  Document& document = bench.document();
  auto* panel = new views::RunPanel(bench.actions().named("run"), bench.actions().named("cancel"));
  document.setRequestSource([panel] { return panel->request(); });
  document.follow(panel, [panel, &document] { panel->show(document.snapshot()); }, &Document::snapshotChanged);
  document.follow(
      panel, [panel, &document] { panel->setReport(document.lastRun()); }, &Document::runChanged,
      &Document::profileSteadied);
  document.follow(
      panel, [panel, &document] { panel->setBackend(document.settings().options.backend); },
      &Document::settingsChanged);
  QObject::connect(&document, &Document::runRequested, panel, [&bench] { bench.docks().show("run"); });
  QObject::connect(&document, &Document::runFailed, panel, &views::RunPanel::setProblem);
  QObject::connect(&document, &Document::inputOffered, panel, &views::RunPanel::offerInput);
  QObject::connect(&document, &Document::anotherFileOpened, panel, [panel, &document] {
    if (const QString picture = views::sampleInputFor(document.file()); !picture.isEmpty()) panel->offerInput(picture);
  });
  QObject::connect(panel, &views::RunPanel::backendChosen, &document, [&document](BackendId backend) {
    document.change([backend](Settings& settings) { settings.options.backend = backend; });
  });
  new RunAnswers(bench, *panel);
  followLinks(panel->results(), document);
  return panel;
}

}  // namespace passlens::app
