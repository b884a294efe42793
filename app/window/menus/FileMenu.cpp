#include <QApplication>
#include <QFileDialog>

#include "app/window/menus/Menus.h"
#include "app/window/workbench/FileDialogs.h"
#include "engine/emit/Project.h"
#include "views/QtPaths.h"
#include "views/graph/GraphExport.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {
namespace {

void listRecentFiles(QMenu* menu, Workbench& bench) {
  menu->clear();
  for (const QString& file : bench.files().recent())
    menu->addAction(menuText(file), &bench, [&bench, file] { bench.document().open(file); });
  menu->setEnabled(!menu->isEmpty());
  menu->addSeparator();
  menu->addAction("&Clear the list", &bench, [&bench] { bench.files().setRecent({}); });
}

void listMembers(QMenu* menu, Document& document) {
  menu->clear();
  for (const QString& member : document.members()) {
    QAction* action =
        menu->addAction(menuText(member), &document, [&document, member] { document.open(document.file(), member); });
    action->setCheckable(true);
    action->setChecked(member == document.member());
  }
  menu->menuAction()->setVisible(!menu->isEmpty());
}

void saveStage(Workbench& bench) {
  Document& document = bench.document();
  const QString file = askWhereToSaveModel(&bench.window(), "Save this stage", stemOf(document.file()) + "-stage",
                                           document.snapshot()->model.info().format);
  if (!file.isEmpty()) document.saveStage(file);
}

void exportGraph(Workbench& bench) {
  const std::shared_ptr<const views::Scene> scene = bench.graph().canvas().scene();
  if (!scene) return bench.showProblem("There is no picture to export yet.");
  const std::vector<float> heat = bench.graph().canvas().heat().byCard;
  const QString file = askWhereToWrite(&bench.window(), "Export the graph", stemOf(bench.document().file()) + "-graph",
                                       {"SVG (*.svg)", "PNG (*.png)", "PDF (*.pdf)", "Graphviz (*.dot)"});
  if (file.isEmpty()) return;
  bench.jobs().exportTo(file, [scene, heat](const std::filesystem::path& path, const std::stop_token& stop) {
    views::exportScene(*scene, path, heat, stop);
  });
}

void exportCpp(Workbench& bench) {
  Document& document = bench.document();
  const QString folder = QFileDialog::getExistingDirectory(&bench.window(), "The folder for the C++ files",
                                                           QFileInfo(document.file()).path());
  if (folder.isEmpty()) return;
  bench.jobs().exportTo(folder, [snapshot = document.snapshot(), options = document.settings().options,
                                 name = engine::emitter::projectNameFor(views::toPath(document.file()))](
                                    const std::filesystem::path& path, const std::stop_token& stop) {
    saveProject(projectFilesOf(engine::emitter::writeProgram(snapshot->model, options, stop), name), path);
  });
}

}  // namespace

void fillFileMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  Actions& actions = bench.actions();
  menu->addAction(actions.named("open"));
  QMenu* recent = menu->addMenu("Open &recent");
  QMenu* members = menu->addMenu("&Models in this file");
  QObject::connect(menu, &QMenu::aboutToShow, &bench, [&bench, recent, members] {
    listRecentFiles(recent, bench);
    listMembers(members, bench.document());
  });
  menu->addAction("&New window", QKeySequence::New, &bench, [&bench] { bench.files().openWindow(); });
  menu->addSeparator();
  menu->addActions(
      {actions.addForModel("reload", "Re&load", {Qt::Key_F5}, [&document] { document.reload(); }),
       actions.addForModel("save", "&Save stage as…", {QKeySequence::Save}, [&bench] { saveStage(bench); }),
       actions.addForModel("export", "&Export graph…",
                           {Qt::CTRL | Qt::SHIFT | Qt::Key_E, Qt::CTRL | Qt::ALT | Qt::Key_E},
                           [&bench] { exportGraph(bench); }),
       actions.addForModel("export-cpp", "Export as C&++…", {}, [&bench] { exportCpp(bench); }),
       actions.addForModel("close", "&Close model", {Qt::CTRL | Qt::Key_W}, [&document] { document.close(); })});
  menu->addSeparator();
  menu->addAction("&Quit", Qt::CTRL | Qt::Key_Q, qApp, &QApplication::closeAllWindows);
}

}  // namespace passlens::app
