// Asks the runtime that the user ships on about the stage on view, and fits the model to it.
#include <QCheckBox>
#include <QComboBox>
#include <QInputDialog>

#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"
#include "engine/session/StageInterfaces.h"
#include "engine/target/Fitting.h"
#include "views/graph/GraphPane.h"
#include "views/target/TargetPanel.h"
#include "views/text/FittingText.h"

namespace passlens::app {
namespace {

using views::qt;

class TargetAsker : public QObject {
public:
  explicit TargetAsker(Workbench& bench) : bench_(bench), document_(bench.document()) {
    QAction* fit = bench.actions().add(
        "fit-to-target", "Fit to the target", {}, [this] { bench_.attempt([this] { startFitting(); }); },
        [this] { return document_.snapshot() && bench_.target().chosen(); });
    fit->setToolTip("Set a pipeline that optimises the model and rewrites what the target refuses");
    QAction* python = bench.actions().add("choose-python", "Python…", {}, [this] { askForPython(); });
    python->setToolTip("Choose the Python in which the targets are installed");
    fillBox();
    float16_->setObjectName("target-float16");
    panel_ = new views::TargetPanel(box_, float16_, fit, python);
    setParent(panel_);
    for (const views::PageView* page : panel_->pages()) followLinks(*page, document_);

    connect(box_, &QComboBox::activated, this, [this](int row) { bench_.attempt([&] { chooseRow(row); }); });
    connect(float16_, &QCheckBox::clicked, this, [this](bool isOn) {
      engine::Target target = *bench_.target().chosen();
      target.float16 = isOn;
      bench_.target().choose(target);
    });
    connect(&bench.target(), &TargetChoice::changed, this, [this] {
      fittedPipeline_.clear();
      fitJob_.cancel();
      showChoice();
      asked_.reset();
      ask();
      if (bench_.target().chosen()) bench_.graph().setView(views::GraphView::Lowering);
    });
    connect(&document_, &Document::fileChanged, this, [this] {
      fittedPipeline_.clear();
      fitJob_.cancel();
    });
    for (views::Job* job : {&askJob_, &fitJob_})
      bench.jobs().addCancellable([job] { return job->isBusy(); }, [this, job] { cancel(*job); });
    connect(&askJob_, &views::Job::failed, panel_, &views::TargetPanel::setMessage);
    connect(&fitJob_, &views::Job::failed, &document_, &Document::failed);
    showChoice();
    document_.follow(this, [this] { ask(); }, &Document::snapshotChanged);
  }

  QWidget* panel() const { return panel_; }

private:
  void fillBox() {
    box_->setObjectName("target-box");
    box_->addItem("No target");
    for (const engine::KnownTarget& known : engine::knownTargets()) {
      box_->addItem(qt(known.name));
      box_->setItemData(box_->count() - 1, qt(known.summary), Qt::ToolTipRole);
    }
    box_->addItem("A runner of mine…");
  }

  void chooseRow(int row) {
    const QString name = box_->itemText(row);
    showChoice();
    if (row < box_->count() - 1)
      return bench_.target().choose(row ? std::optional(engine::targetNamed(name.toStdString())) : std::nullopt);
    const QString command = QInputDialog::getText(
        panel_, "A runner of mine", "The command, which follows the runner protocol:", QLineEdit::Normal, runner_);
    if (!command.isEmpty()) bench_.target().choose(engine::targetWithRunner((runner_ = command).toStdString()));
  }

  void showChoice() {
    const std::optional<engine::Target> target = bench_.target().chosen();
    box_->setCurrentIndex(!target ? 0 : target->command.empty() ? box_->findText(qt(target->name)) : box_->count() - 1);
    float16_->setEnabled(target && target->heedsFloat16());
    float16_->setChecked(target && target->float16);
    bench_.actions().update();
  }

  void askForPython() {
    bool isAccepted = false;
    const QString label = qEnvironmentVariableIsEmpty("PASSLENS_PYTHON")
                              ? "The Python in which the targets are installed; python3 if this is empty:"
                              : "PASSLENS_PYTHON is set, and goes before this. The Python to use otherwise:";
    const QString python =
        QInputDialog::getText(panel_, "Python", label, QLineEdit::Normal, qt(bench_.target().python()), &isAccepted);
    if (isAccepted) bench_.target().setPython(python.trimmed());
  }

  void cancel(views::Job& job) {
    if (&job == &askJob_ && job.isBusy()) panel_->setMessage("Cancelled. Choose the target again to ask it.");
    job.cancel();
  }

  void ask() try {
    const engine::SharedSnapshot snapshot = document_.snapshot();
    const std::optional<engine::Target> target = bench_.target().chosen();
    // The first stage is shown again when the rest of its timeline arrives.
    const bool isAsked =
        asked_ && snapshot && asked_->step == snapshot->step && asked_->model.isCopyOf(snapshot->model);
    if (isAsked) return;
    asked_ = snapshot;
    askJob_.cancel();
    bench_.graph().setTargetReport({});
    if (!target || !snapshot)
      return panel_->setMessage("Choose the runtime that you ship on, to see what it makes of the stage on view.");
    panel_->setMessage("Asking " + qt(target->title()) + "…");
    askJob_.start([this, snapshot, target = *target,
                   given = document_.inputsFor(document_.runRequest())](const std::stop_token& stop) {
      const Model& opened = snapshot->timeline->source();
      const ModuleId entry = given->entry();
      const std::vector<Tensor> inputs =
          engine::inputsForStage(opened[entry], snapshot->model[entry], given->tensors());
      return [this, report = std::make_shared<const engine::TargetReport>(
                        engine::askTarget(snapshot->model, target, entry, inputs, stop))] {
        const bool isFitted =
            document_.pipeline() == fittedPipeline_ && asked_->step.stage + 1 == asked_->timeline->stages.size();
        panel_->setReport(report, isFitted ? fittingNotes_ : std::vector<std::string>());
        bench_.graph().setTargetReport(report);
        if (!report->rejected.empty() && !document_.selection().entity) document_.select(report->rejected[0].instr);
      };
    });
  } catch (const std::exception& error) {
    panel_->setMessage(error.what());
  }

  void startFitting() {
    passes::PipelineOptions options = document_.settings().options;
    const Document::SharedInputs inputs = document_.inputsFor(document_.runRequest());
    options.entry = inputs->entry();
    if (inputs->areGiven()) options.samples = inputs->asSamples();
    fitJob_.start([this, options, inputs, opened = document_.timeline()->source(),
                   target = *bench_.target().chosen()](const std::stop_token& stop) {
      return [this, fitting = engine::fitToTarget(opened, target, "optimize", options, inputs->tensors(), stop)] {
        adopt(fitting);
      };
    });
  }

  void adopt(const engine::Fitting& fitting) {
    fittedPipeline_ = qt(fitting.pipeline);
    fittingNotes_ = fitting.notes;
    fittingNotes_.insert(fittingNotes_.begin(), "before fitting, " + fitting.before.summary());
    if (fitting.leastSqnr) fittingNotes_.push_back(views::fidelityText(fitting));
    document_.change([&](Settings& settings) {
      settings.skippedPasses.clear();
      settings.options.disabledRewrites = fitting.options.disabledRewrites;
    });
    asked_.reset();
    document_.showEndOf(fittedPipeline_);
  }

  Workbench& bench_;
  Document& document_;
  QComboBox* box_ = new QComboBox;
  QCheckBox* float16_ = new QCheckBox("float16");
  views::TargetPanel* panel_ = nullptr;
  QString runner_;  ///< As it was last typed.
  engine::SharedSnapshot asked_;
  QString fittedPipeline_;
  std::vector<std::string> fittingNotes_;
  views::Job askJob_{this, "Asking the target"};
  views::Job fitJob_{this, "Fitting to the target"};
};

}  // namespace

QWidget* makeTargetPanel(Workbench& bench) { return (new TargetAsker(bench))->panel(); }

}  // namespace passlens::app
