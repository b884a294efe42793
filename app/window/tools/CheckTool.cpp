#include <QCheckBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QMessageBox>
#include <QPushButton>

#include "app/window/tools/Tools.h"
#include "app/window/workbench/FileDialogs.h"
#include "core/formats/Files.h"
#include "core/support/Text.h"
#include "views/QtPaths.h"
#include "views/Theme.h"
#include "views/check/CheckPanel.h"
#include "views/check/JUnit.h"
#include "views/check/PathField.h"

namespace passlens::app {
namespace {

using engine::check::GateOptions;
using engine::check::GateResult;
using engine::check::ModelResult;
using engine::check::Recording;
using views::PathField;
using views::qt;

class CheckDialog : public QDialog {
public:
  explicit CheckDialog(QWidget* parent) : QDialog(parent) {
    setObjectName("check-dialog");
    setWindowTitle("Check models");
    setMinimumWidth(600);
    rules->addButton("Choose…", [this](const QString& now) {
      return QFileDialog::getOpenFileName(this, "The rules", now, "Rules (*.json);;All files (*)");
    });
    models->addButton("File…", [this](const QString& now) {
      return QFileDialog::getOpenFileName(this, "A model to check", now, kModelFilter);
    });
    models->addButton("Folder…", [this](const QString& now) {
      return QFileDialog::getExistingDirectory(this, "Models to check", now);
    });
    records->setObjectName("record");
    auto* buttons = new QDialogButtonBox;
    buttons->addButton("Cancel", QDialogButtonBox::RejectRole);
    QPushButton* start = buttons->addButton("Check", QDialogButtonBox::AcceptRole);
    start->setObjectName("start");
    start->setProperty("role", "primary");
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    auto* form = new QFormLayout(this);
    form->addRow("Rules", rules);
    form->addRow("Models", models);
    form->addRow("", records);
    form->addRow(buttons);
  }

  PathField* const rules = new PathField("rules", "None: models only have to be valid");
  PathField* const models = new PathField("models", "Those that the rules name");
  QCheckBox* const records = new QCheckBox("Record the golden outputs that are missing");
};

class CheckTool : public QObject {
public:
  CheckTool(QMenu* menu, Workbench& bench) : QObject(&bench.window()), bench_(bench) {
    bench.jobs().add(job_);
    addToolAction(menu, bench, "check-models", "Chec&k models…", {}, [this] { ask(); }, [] { return true; });
    // The window's own Cancel reaches only the job.
    connect(&job_, &views::Job::busyChanged, this, [this] {
      if (!job_.isBusy() && isAwaited_) end("Cancelled");
    });
  }

private:
  void ask() {
    if (!dialog_) {
      dialog_ = new CheckDialog(&bench_.window());
      connect(dialog_, &QDialog::accepted, this, [this] {
        rules_ = dialog_->rules->path();
        options_ = {.program = views::toPath(views::companionPath("passlens"))};
        if (!dialog_->models->path().empty()) options_.paths = {dialog_->models->path()};
        start(dialog_->records->isChecked() ? Recording::Missing : Recording::None);
      });
    }
    if (dialog_->rules->path().empty() && !bench_.document().file().isEmpty())
      dialog_->models->edit().setText(bench_.document().file());
    dialog_->records->setChecked(false);
    dialog_->open();
  }

  void makePanel() {
    panel_ = new views::CheckPanel;
    connect(panel_, &views::CheckPanel::cancelRequested, &job_, &views::Job::cancel);
    connect(panel_, &views::CheckPanel::repeatRequested, this, [this] { start(Recording::None); });
    connect(panel_, &views::CheckPanel::saveRequested, this, [this] { save(); });
    connect(panel_, &views::CheckPanel::openRequested, this,
            [this](const QString& file) { bench_.files().openWindow(file); });
  }

  void start(Recording recording) {
    if (!panel_) makePanel();
    bench_.showProblem({});
    bench_.docks().showToolPanel(panel_, "Check");
    panel_->begin();
    isAwaited_ = true;
    options_.recording = recording;
    options_.python = bench_.target().python();
    job_.start([this, rules = rules_, options = options_,
                confirmed = confirmedRunners_](const std::stop_token& stop) mutable -> views::Job::Finish {
      options.onResult = [this, stop](const ModelResult& model, std::size_t done, std::size_t total) {
        job_.tell(stop, [=, this] { panel_->add(model, done, total); });
      };
      try {
        const engine::check::RulesFile file = engine::check::loadRules(rules);
        const std::set<std::string> runners = file.runnerCommands();
        if (!std::ranges::includes(confirmed, runners)) return [this, runners] { askToRun(runners); };
        options.allowsRunners = true;
        return [this, result = runGate(file, options, stop)] { adopt(result); };
      } catch (const std::exception& error) {
        return [this, message = qt(error.what())] {
          end("Nothing was checked");
          bench_.showProblem(message);
        };
      }
    });
  }

  /// A rules file may come from anyone, and a runner is any program.
  void askToRun(const std::set<std::string>& runners) {
    end("Nothing was checked");
    auto* question =
        new QMessageBox(QMessageBox::Warning, "Run these commands?",
                        qt("The rules would run:\n\n" + join(runners, "\n", printable) + "\n\nDo you trust that?"),
                        QMessageBox::Yes | QMessageBox::No, &bench_.window());
    question->setTextFormat(Qt::PlainText);
    question->setDefaultButton(QMessageBox::No);
    question->setAttribute(Qt::WA_DeleteOnClose);
    connect(question->button(QMessageBox::Yes), &QAbstractButton::clicked, this, [this, runners] {
      confirmedRunners_.insert(runners.begin(), runners.end());
      start(options_.recording);
    });
    question->open();
  }

  void adopt(const GateResult& result) {
    result_ = result;
    std::string summary = result.summary();
    for (const std::string& notice : result.notices) summary += "; " + notice;
    end(qt(summary), true);
  }

  void end(const QString& summary, bool isComplete = false) {
    isAwaited_ = false;
    panel_->end(summary, isComplete);
  }

  void save() {
    const QString file = askWhereToWrite(&bench_.window(), "Save the results", "check.xml", {"JUnit XML (*.xml)"});
    if (file.isEmpty()) return;
    bench_.jobs().exportTo(file, [result = result_](const std::filesystem::path& path, const std::stop_token&) {
      writeFile(path, views::junitXml(result));
    });
  }

  Workbench& bench_;
  CheckDialog* dialog_ = nullptr;
  views::CheckPanel* panel_ = nullptr;
  std::filesystem::path rules_;
  GateOptions options_;
  std::set<std::string> confirmedRunners_;
  GateResult result_;
  bool isAwaited_ = false;
  views::Job job_{this, "Checking models"};
};

}  // namespace

void addCheckTool(QMenu* menu, Workbench& bench) { new CheckTool(menu, bench); }

}  // namespace passlens::app
