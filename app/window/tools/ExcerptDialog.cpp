#include "app/window/tools/ExcerptDialog.h"

#include <QCheckBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

#include "app/window/workbench/FileDialogs.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/QtPaths.h"
#include "views/Widgets.h"
#include "views/check/PathField.h"

namespace passlens::app {
namespace {

engine::Destination destinationFor(const QString& file, const QString& source) {
  return {views::toPath(file), engine::dataFolderFor(views::toPath(file)), views::toPath(source), true};
}

}  // namespace

ExcerptDialog::ExcerptDialog(Workbench& bench, views::Job& job, const QString& verb, QString suffix)
    : QDialog(&bench.window()),
      bench_(bench),
      form_(new QFormLayout),
      job_(job),
      suffix_(std::move(suffix)),
      fields_(new QWidget),
      output_(new views::PathField("output")),
      replaces_(new QCheckBox("Replace the files that are there")),
      outcome_(views::plainLabel()) {
  setObjectName(verb.toLower() + "-dialog");
  output_->addButton("Choose…", [this](const QString& now) {
    return QFileDialog::getSaveFileName(this, "Save as", now, "Models (*.tflite *.circle *.coco)", nullptr,
                                        QFileDialog::DontConfirmOverwrite);
  });
  replaces_->setObjectName("replace");
  // Consent is for the files that were named when it was given.
  connect(&output_->edit(), &QLineEdit::textChanged, replaces_, [this] {
    replaces_->setChecked(false);
    replaces_->hide();
  });
  outcome_->setObjectName("outcome");
  outcome_->setWordWrap(true);
  outcome_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  auto* bar = new QProgressBar;
  bar->setRange(0, 0);
  progress_ = bar;

  const auto button = [this](const char* name, const QString& text, const std::function<void()>& act) {
    auto* made = new QPushButton(text);
    made->setObjectName(name);
    made->setAutoDefault(false);
    connect(made, &QPushButton::clicked, this, act);
    return made;
  };
  close_ = button("close", {}, [this] { reject(); });
  open_ = button("open", "Open the result", [this] {
    accept();
    bench_.files().openWindow(saved_);
  });
  start_ = button("start", verb, [this] { start(); });
  start_->setProperty("role", "primary");
  start_->setDefault(true);

  // Not only the dialog's own button cancels the job.
  connect(&job_, &views::Job::busyChanged, this, [this] {
    if (!job_.isBusy() && !start_->isEnabled()) end("Cancelled.", false);
  });

  constexpr int kWidth = 620;
  fields_->setLayout(form_);
  fields_->setFixedWidth(kWidth);
  outcome_->setFixedWidth(kWidth);
  form_->setContentsMargins({});
  auto* layout = new QVBoxLayout(this);
  layout->setSizeConstraint(QLayout::SetFixedSize);
  layout->setSpacing(12);
  for (QWidget* widget :
       std::initializer_list<QWidget*>{fields_, outcome_, views::row({progress_, nullptr, open_, close_, start_})})
    layout->addWidget(widget);
}

void ExcerptDialog::offer() {
  if (!output_->parent()) {
    form_->addRow("Inputs", views::plainLabel("As set in the Run panel", "faint"));
    form_->addRow("Save as", output_);
    form_->addRow("", replaces_);
    // The fields came after the buttons, and would otherwise follow them.
    for (QWidget* field : fields_->findChildren<QWidget*>()) {
      if (field->focusPolicy() & Qt::TabFocus && field->window() == this) tabOrder_ += field;
    }
    tabOrder_ += {open_, close_, start_};
    for (qsizetype i = 1; i < tabOrder_.size(); ++i) setTabOrder(tabOrder_[i - 1], tabOrder_[i]);
  }
  request_ = bench_.document().runRequest();
  snapshot_ = bench_.document().snapshot();
  source_ = bench_.document().file();
  suggestName();
  fill();
  replaces_->setChecked(false);
  replaces_->hide();
  end({}, false);
  tabOrder_.first()->setFocus();
  open();
}

void ExcerptDialog::suggestName() {
  const QString extension = views::qt(nameOf(snapshot_->model.info().format));
  QString name;
  for (int number = 1; name.isEmpty() || !engine::filesInTheWay(destinationFor(name, source_)).empty(); ++number)
    name = stemOf(source_) + suffix_ + (number > 1 ? QString::number(number) : "") + '.' + extension;
  output_->edit().setText(name);
}

void ExcerptDialog::start() try {
  const QString file = output_->edit().text();
  Setting setting{destinationFor(file, source_)};
  engine::checkDestination(setting.destination);
  setting.destination.replaces = replaces_->isChecked();
  if (const auto files = engine::filesInTheWay(setting.destination); !files.empty() && !replaces_->isChecked()) {
    replaces_->show();
    invalid("{} exists. Choose another name, or tick the box.", printable(files.front().string()));
  }
  setting.run =
      bench_.document().runOptions({.options = {.entry = request_.options.entry, .threads = request_.options.threads}});
  setting.scope = engine::scopeFor(request_.options.entry, request_.sources);
  const Work work = prepare();

  setRunning(true);
  outcome_->hide();
  open_->hide();
  job_.start([this, job = &job_, work, setting, file, sources = request_.sources,
              opened = snapshot_->timeline->source()](const std::stop_token& stop) mutable -> views::Job::Finish {
    setting.tell = [this, job, stop](const std::string& text) {
      job->tell(stop, [this, text] {
        outcome_->setText(views::qt(text));
        outcome_->show();
      });
    };
    try {
      setting.inputs = engine::loadInputs(opened, setting.run.entry, sources);
      return [this, file, text = views::qt(work(setting, stop))] {
        saved_ = file;
        replaces_->setChecked(false);
        end(text, true);
      };
    } catch (const std::exception& error) {
      return [this, text = views::qt(error.what())] { end(text, false); };
    }
  });
} catch (const Error& error) {
  end(error.what(), false);
}

void ExcerptDialog::end(const QString& text, bool hasSaved) {
  constexpr int kLongest = 1500;
  setRunning(false);
  outcome_->setText(text.size() > kLongest ? text.left(kLongest) + "…" : text);
  outcome_->setStyleSheet(hasSaved ? "" : "color: " + views::currentTheme().error.name());
  outcome_->setVisible(!text.isEmpty());
  open_->setVisible(hasSaved);
}

void ExcerptDialog::setRunning(bool isRunning) {
  fields_->setEnabled(!isRunning);
  start_->setEnabled(!isRunning);
  progress_->setVisible(isRunning);
  close_->setText(isRunning ? "Cancel" : "Close");
  outcome_->setStyleSheet({});
}

void ExcerptDialog::reject() { job_.isBusy() ? job_.cancel() : QDialog::reject(); }

}  // namespace passlens::app
