#include "app/window/menus/Menus.h"
#include "app/window/workbench/FileDialogs.h"
#include "core/formats/Files.h"
#include "engine/session/ChromeTrace.h"

namespace passlens::app {
namespace {

void exportTrace(Workbench& bench) {
  const std::shared_ptr<const views::RunReport> report = bench.document().lastRun();
  const QString file = askWhereToWrite(&bench.window(), "Export the profile",
                                       stemOf(bench.document().file()) + "-trace", {"Chrome trace (*.json)"});
  if (file.isEmpty()) return;
  bench.jobs().exportTo(file, [report](const std::filesystem::path& path, const std::stop_token&) {
    writeFile(path, engine::chromeTrace(report->result));
  });
}

}  // namespace

void fillRunMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  Actions& actions = bench.actions();
  QAction* run = actions.add(
      "run", "&Run this stage", {Qt::CTRL | Qt::Key_R}, [&document] { document.run(); },
      [&document] { return document.snapshot() && !hasErrors(document.snapshot()->stage().diagnostics); });
  QAction* trace = actions.add(
      "trace", "Export the profile as a Chrome &trace…", {}, [&bench] { exportTrace(bench); },
      [&document] { return document.lastRun() != nullptr; });
  trace->setIconText("Export…");
  menu->addActions({run, actions.named("cancel"), trace});
}

}  // namespace passlens::app
