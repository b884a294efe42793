// Other files and other programs as stages of the timeline, and the list of what they changed.
#include <QCollator>
#include <QFileDialog>
#include <QInputDialog>

#include "app/window/panels/LinkedViews.h"
#include "app/window/tools/Tools.h"
#include "app/window/workbench/FileDialogs.h"
#include "engine/outside/OutsideStep.h"
#include "views/QtPaths.h"
#include "views/panels/DifferenceTable.h"

namespace passlens::app {
namespace {

using views::qt;

class OutsideTool : public QObject {
public:
  OutsideTool(QMenu* menu, Workbench& bench) : QObject(&bench.window()), bench_(bench), document_(bench.document()) {
    addToolAction(menu, bench, "diff", "&Diff with another file…", {Qt::CTRL | Qt::Key_D}, [this] { chooseOther(); });
    addToolAction(menu, bench, "add-files", "Add &files as stages…", {}, [this] { chooseSeries(); });
    addToolAction(menu, bench, "add-command", "Add a co&mmand as a step…", {}, [this] { askForCommand(); });
    addToolAction(menu, bench, "differences", "List this step's differences by &operator", {}, [this] { showPanel(); });
    connect(&document_, &Document::snapshotChanged, this, [this] { followStep(); });
  }

private:
  QString folder() const { return QFileInfo(document_.file()).path(); }

  void chooseOther() {
    const QString file = QFileDialog::getOpenFileName(&bench_.window(), "Diff with", folder(), kModelFilter);
    if (!file.isEmpty()) document_.showEndOf(qt(engine::addFileStep(views::toPath(file))));
  }

  void chooseSeries() {
    QStringList files = QFileDialog::getOpenFileNames(
        &bench_.window(), "Add files as stages, in the order of their names", folder(), kModelFilter);
    QCollator byName(QLocale::English);
    byName.setNumericMode(true);
    std::ranges::sort(files, byName);
    std::vector<std::string> steps;
    for (const QString& file : std::as_const(files)) steps.push_back(engine::addFileStep(views::toPath(file)));
    append(steps);
  }

  void askForCommand() {
    QInputDialog dialog(&bench_.window());
    dialog.setWindowTitle("Add a command as a step");
    dialog.setLabelText(
        "It gets the model as {in} and writes {out}, as in:  circle2circle --O1 {in.circle} {out}\n"
        "It runs without a shell, now and whenever the timeline is computed anew.");
    dialog.setOkButtonText("Run");
    dialog.setTextValue(lastCommand_);
    if (!dialog.exec()) return;
    lastCommand_ = dialog.textValue();
    append({engine::addCommandStep(lastCommand_.toStdString())});
  }

  /// A lowered stage cannot be saved, so a pipeline that ends in one gives way.
  void append(const std::vector<std::string>& steps) {
    if (steps.empty() || !document_.timeline()) return;
    const bool goesOn =
        engine::isOutsideStep(document_.timeline()->stages.back().pass) || document_.pipeline().endsWith("optimize");
    document_.showEndOf(qt(engine::withSteps(goesOn ? document_.pipeline().toStdString() : "", steps)));
  }

  void showPanel() {
    if (!panel_) {
      panel_ = linkedTable(document_, "differences");
      listDifferences();
    }
    bench_.docks().showToolPanel(panel_, "Differences");
  }

  void listDifferences() {
    panel_->setSource(
        [snapshot = document_.snapshot()] { return snapshot ? views::differenceTable(*snapshot) : views::Table(); });
  }

  /// The panel comes forward when a timeline first shows an outside step, and after that only when asked.
  void followStep() {
    if (panel_) listDifferences();
    const engine::SharedSnapshot& snapshot = document_.snapshot();
    if (!snapshot) announced_.clear();
    if (!snapshot || !engine::isOutsideStep(snapshot->stage().pass)) return;
    if (std::exchange(announced_, document_.pipeline()) != document_.pipeline()) showPanel();
  }

  Workbench& bench_;
  Document& document_;
  views::TablePanel* panel_ = nullptr;
  QString lastCommand_;
  QString announced_;
};

}  // namespace

void addOutsideTool(QMenu* menu, Workbench& bench) { new OutsideTool(menu, bench); }

}  // namespace passlens::app
