// Other files and other programs as stages of the timeline, and the list of what they changed.
#include <QCollator>
#include <QFileDialog>
#include <QInputDialog>

#include "app/FileDialogs.h"
#include "app/MainWindow.h"
#include "app/tools/Tools.h"
#include "engine/outside/OutsideStep.h"
#include "views/QtPaths.h"
#include "views/panels/DifferenceTable.h"
#include "views/panels/TablePanel.h"

namespace passlens::app {
namespace {

using views::qt;

class OutsideTool : public QObject {
public:
  explicit OutsideTool(MainWindow& window) : QObject(&window), window_(window), document_(window.document()) {
    window.addToolAction("diff", "&Diff with another file…", {Qt::CTRL | Qt::Key_D}, [this] { chooseOther(); });
    window.addToolAction("add-files", "Add &files as stages…", {}, [this] { chooseSeries(); });
    window.addToolAction("add-command", "Add a co&mmand as a step…", {}, [this] { askForCommand(); });
    window.addToolAction("differences", "List this step's differences by &operator", {}, [this] { showPanel(); });
    connect(&document_, &Document::snapshotChanged, this, [this] { followStep(); });
    connect(&document_, &Document::selectionChanged, this, [this] {
      if (panel_) panel_->setSelection(document_.selection());
    });
  }

private:
  QString folder() const { return QFileInfo(document_.file()).path(); }

  void chooseOther() {
    const QString file = QFileDialog::getOpenFileName(&window_, "Diff with", folder(), kModelFilter);
    if (!file.isEmpty()) document_.showEndOf(qt(engine::addFileStep(views::toPath(file))));
  }

  void chooseSeries() {
    QStringList files = QFileDialog::getOpenFileNames(&window_, "Add files as stages, in the order of their names",
                                                      folder(), kModelFilter);
    QCollator byName(QLocale::English);
    byName.setNumericMode(true);
    std::ranges::sort(files, byName);
    std::vector<std::string> steps;
    for (const QString& file : std::as_const(files)) steps.push_back(engine::addFileStep(views::toPath(file)));
    append(steps);
  }

  void askForCommand() {
    QInputDialog dialog(&window_);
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
      panel_ = new views::TablePanel("differences");
      connect(panel_, &views::TablePanel::selected, &document_, &Document::select);
      listDifferences();
    }
    window_.showToolPanel(panel_, "Differences");
  }

  void listDifferences() {
    panel_->setSource(
        [snapshot = document_.snapshot()] { return snapshot ? views::differenceTable(*snapshot) : views::Table(); });
    panel_->setSelection(document_.selection());
  }

  /// The panel comes forward when a timeline first shows an outside step, and after that only when asked.
  void followStep() {
    if (panel_) listDifferences();
    const engine::SharedSnapshot& snapshot = document_.snapshot();
    if (!snapshot) announced_.clear();
    if (!snapshot || !engine::isOutsideStep(snapshot->stage().pass)) return;
    if (std::exchange(announced_, document_.pipeline()) != document_.pipeline()) showPanel();
  }

  MainWindow& window_;
  Document& document_;
  views::TablePanel* panel_ = nullptr;
  QString lastCommand_;
  QString announced_;
};

}  // namespace

void addOutsideTool(MainWindow& window) { new OutsideTool(window); }

}  // namespace passlens::app
