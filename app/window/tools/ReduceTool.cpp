#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>

#include <dlfcn.h>

#include "app/window/tools/ExcerptDialog.h"
#include "app/window/tools/Tools.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/OutsideStep.h"
#include "engine/reduce/Reduce.h"
#include "passes/pipelines/AddedPasses.h"
#include "views/QtPaths.h"
#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::app {
namespace {

using views::qt;

enum FailureKind { kPass, kBackend, kCommand, kTarget };

/// The libraries that these passes came from, which each trial has to load again.
std::vector<std::filesystem::path> pluginsOf(std::span<const std::string> steps) {
  std::set<std::filesystem::path> libraries;
  for (const passes::Pass* pass : passes::pluginPasses()) {
    Dl_info library{};
    if (std::ranges::count(steps, pass->id(), passes::passIdOf) && dladdr(pass, &library))
      libraries.insert(library.dli_fname);
  }
  return {libraries.begin(), libraries.end()};
}

double numberIn(const QLineEdit& field, std::string_view what) {
  const std::optional<double> number = wholeNumber<double>(field.text().trimmed().toStdString());
  require(number && *number >= 0, "the {} must be a number from 0 up", what);
  return *number;
}

std::string outcomeText(const engine::Reduction& reduction) {
  constexpr std::size_t kMostNamed = 8;
  std::string text =
      fmt::format("Reduced from {} operators to {} in {} trials: {}{}.\n\nThe failure: {}\n\nTo reproduce it:\n{}",
                  reduction.operatorsBefore, reduction.operatorsAfter, reduction.trials,
                  join(std::span(reduction.operators).first(std::min(reduction.operators.size(), kMostNamed)), ", "),
                  reduction.operators.size() > kMostNamed ? " and more" : "", reduction.failure,
                  engine::commandText(reduction.command));
  for (const std::string& notice : reduction.notices) text += "\n\nNote: " + notice + '.';
  return text;
}

class ReduceDialog : public ExcerptDialog {
public:
  ReduceDialog(Workbench& bench, views::Job& job) : ExcerptDialog(bench, job, "Reduce", "_reduced") {
    setWindowTitle("Reduce a failure");
    kind_ = add<QComboBox>("kind", "The failure");
    kind_->addItems({"A pass moves the outputs, fails or crashes", "Two back ends disagree", "A command of mine fails",
                     "A target disagrees, refuses or crashes"});
    pipeline_ = add<QLineEdit>("pipeline", "Pipeline");
    anyRewrite_ = add<QCheckBox>("any-rewrite", "");
    anyRewrite_->setText("Any rewrite of the pass counts, not only that of the same operator");
    backend_ = add<QComboBox>("backend", "Back end");
    against_ = add<QComboBox>("against", "Against");
    for (QComboBox* box : {backend_, against_}) {
      for (const BackendId backend : runtime::choosableBackends()) box->addItem(qt(nameOf(backend)));
    }
    target_ = add<QComboBox>("target", "Target");
    tolerance_ = add<QLineEdit>("tolerance", "Relative tolerance");
    tolerance_->setText(QString::number(runtime::Tolerance().relative));
    command_ = add<QLineEdit>("command", "Command");
    command_->setPlaceholderText("python3 test.py {model} {data}");
    match_ = add<QLineEdit>("match", "Its output has");
    match_->setPlaceholderText("Text that marks the failure; optional");
    status_ = add<QLineEdit>("status", "Its exit status is");
    status_->setPlaceholderText("The one that marks the failure; optional");
    timeout_ = add<QLineEdit>("timeout", "Seconds per trial");
    timeout_->setText(QString::number(engine::FailureTest().timeoutSeconds));
    connect(kind_, &QComboBox::currentIndexChanged, this, [this] { showFieldsOfKind(); });
    showFieldsOfKind();
  }

private:
  template <class Field>
  Field* add(const char* name, const QString& label) {
    auto* field = new Field;
    field->setObjectName(name);
    form_->addRow(label, field);
    return field;
  }

  void showFieldsOfKind() {
    const int kind = kind_->currentIndex();
    form_->setRowVisible(pipeline_, kind == kPass);
    form_->setRowVisible(anyRewrite_, kind == kPass);
    form_->setRowVisible(against_, kind == kBackend);
    form_->setRowVisible(target_, kind == kTarget);
    for (QWidget* field : std::initializer_list<QWidget*>{backend_, tolerance_})
      form_->setRowVisible(field, kind != kCommand);
    for (QWidget* field : {command_, match_, status_}) form_->setRowVisible(field, kind == kCommand);
  }

  void fill() override {
    const Settings& settings = bench_.document().settings();
    const std::string pipeline = engine::withoutOutsideSteps(bench_.document().pipeline().toStdString());
    pipeline_->setText(qt(withoutSkippedPasses(pipeline, settings)));
    backend_->setCurrentText(qt(nameOf(settings.options.backend)));
    targets_ = bench_.target().comparable();
    target_->clear();
    for (const engine::Target& target : targets_) target_->addItem(qt(target.title()));
    if (const auto chosen = bench_.target().chosen()) target_->setCurrentText(qt(chosen->title()));
  }

  static BackendId backendIn(const QComboBox& box) { return *backendNamed(box.currentText().toStdString()); }

  engine::FailureTest testOfFields() const {
    const double seconds = numberIn(*timeout_, "time");
    engine::FailureTest test{.program = weakly_canonical(views::toPath(views::companionPath("passlens"))),
                             .timeoutSeconds = seconds};
    if (kind_->currentIndex() == kCommand) {
      const std::optional<int> status = wholeNumber<std::uint8_t>(status_->text().trimmed().toStdString());
      require(status || status_->text().trimmed().isEmpty(), "the status must be a number from 0 to 255");
      test.kind = engine::CommandTest{engine::splitCommand(command_->text().toStdString()),
                                      match_->text().toStdString(), status};
      return test;
    }
    test.tolerance.relative = numberIn(*tolerance_, "tolerance");
    if (test.tolerance != runtime::Tolerance()) test.tolerance.steps.reset();
    if (kind_->currentIndex() == kBackend) {
      test.kind = engine::BackendTest{backendIn(*against_)};
      return test;
    }
    if (kind_->currentIndex() == kTarget) {
      test.kind = engine::TargetTest{targets_[target_->currentIndex()]};
      return test;
    }
    const std::vector<std::string> steps = passes::expandPipeline(pipeline_->text().toStdString());
    require(std::ranges::none_of(steps, engine::isOutsideStep), "an outside step can be reduced only as a command");
    test.plugins = pluginsOf(steps);
    test.kind = engine::PassTest{steps, anyRewrite_->isChecked()};
    return test;
  }

  Work prepare() const override {
    return [model = snapshot_->timeline->source(), test = testOfFields(), backend = backendIn(*backend_)](
               const Setting& setting, const std::stop_token& stop) mutable {
      test.run = setting.run;
      test.run.backend = backend;
      const auto tellOfProgress = [&](int trials, std::size_t operators) {
        setting.tell(fmt::format("After trial {}, the smallest model that fails has {}.", trials,
                                 counted(operators, "operator")));
      };
      setting.tell("Trying the whole model.");
      return outcomeText(engine::reduce(model, setting.inputs, test, setting.destination,
                                        {.onTrial = tellOfProgress, .scope = setting.scope}, stop));
    };
  }

  std::vector<engine::Target> targets_;
  QComboBox *kind_, *backend_, *against_, *target_;
  QLineEdit *pipeline_, *tolerance_, *command_, *match_, *status_, *timeout_;
  QCheckBox* anyRewrite_;
};

}  // namespace

void addReduceTool(QMenu* menu, Workbench& bench) {
  addExcerptTool<ReduceDialog>(menu, bench, "reduce", "&Reduce a failure…", "Reducing");
}

}  // namespace passlens::app
