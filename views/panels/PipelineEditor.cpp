#include "views/panels/PipelineEditor.h"

#include <QDialogButtonBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>

#include <fmt/core.h>

#include "core/support/Error.h"
#include "passes/pipelines/Registry.h"
#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

const passes::PassInfo& passOf(const QString& step) {
  return passes::passNamed(passes::passIdOf(step.toStdString())).info();
}

QString summaryOfStep(const QString& step) {
  if (step.isEmpty()) return {};
  const passes::PassInfo& info = passOf(step);
  std::string text = fmt::format("{} ({})", info.summary, passes::nameOf(info.exactness));
  for (const auto& [name, type, usual, summary] : info.parameters)
    text += fmt::format("\n{} ({}{}): {}", name, passes::nameOf(type),
                        usual.empty() ? "" : fmt::format(", usually {}", usual), summary);
  return qt(text);
}

}  // namespace

PipelineEditor::PipelineEditor(QWidget* parent, const QString& pipeline, const QString& offered)
    : QDialog(parent),
      known_(new QListWidget),
      chosen_(new QListWidget),
      arguments_(new QLineEdit),
      summary_(plainLabel({}, "faint")) {
  setWindowTitle("Edit the pipeline");
  setObjectName("pipeline-editor");
  resize(680, 560);
  summary_->setObjectName("summary");
  summary_->setAlignment(Qt::AlignTop);
  summary_->setWordWrap(true);
  summary_->setMinimumHeight(80);
  for (const QListWidget* list : {known_, chosen_}) {
    connect(list, &QListWidget::currentTextChanged, this,
            [this](const QString& step) { summary_->setText(summaryOfStep(step)); });
    // A click on the row that is current already must take the summary back from the other list.
    connect(list, &QListWidget::itemPressed, this,
            [this](const QListWidgetItem* item) { summary_->setText(summaryOfStep(item->text())); });
  }
  known_->setObjectName("known");
  for (const passes::PassInfo& info : passes::allPasses()) known_->addItem(qt(info.id));
  known_->sortItems();
  known_->setCurrentItem(known_->findItems(offered, Qt::MatchExactly).value(0));
  connect(known_, &QListWidget::itemDoubleClicked, this, &PipelineEditor::add);
  chosen_->setObjectName("chosen");
  chosen_->setDragDropMode(QAbstractItemView::InternalMove);
  for (const std::string& step : passes::expandPipeline(pipeline.toStdString())) chosen_->addItem(qt(step));

  const auto button = [this](const QString& text, const std::function<void()>& act) {
    auto* made = new QPushButton(text);
    made->setObjectName(text);
    made->setAutoDefault(false);
    connect(made, &QPushButton::clicked, this, act);
    return made;
  };
  auto* closing = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  ok_ = closing->button(QDialogButtonBox::Ok);
  arguments_->setObjectName("arguments");
  connect(arguments_, &QLineEdit::textEdited, this, &PipelineEditor::takeArguments);
  connect(chosen_, &QListWidget::currentItemChanged, this, &PipelineEditor::showArguments);
  showArguments();
  connect(closing, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(closing, &QDialogButtonBox::rejected, this, &QDialog::reject);

  auto* grid = new QGridLayout(this);
  grid->addWidget(plainLabel("All passes", "strong"), 0, 0);
  grid->addWidget(plainLabel("The pipeline; drag to reorder", "strong"), 0, 1);
  grid->addWidget(known_, 1, 0);
  grid->addWidget(chosen_, 1, 1);
  grid->addWidget(row({nullptr, button("Add", [this] { add(); })}), 2, 0);
  grid->addWidget(row({button("Up", [this] { shift(-1); }), button("Down", [this] { shift(1); }), nullptr,
                       button("Remove", [this] { delete chosen_->currentItem(); })}),
                  2, 1);
  grid->addWidget(row({plainLabel("Arguments ", "faint"), arguments_}), 3, 1);
  grid->addWidget(summary_, 4, 0, 1, 2);
  grid->addWidget(closing, 5, 0, 1, 2);
}

void PipelineEditor::add() {
  if (!known_->currentItem()) return;
  const int place = chosen_->currentRow() < 0 ? chosen_->count() : chosen_->currentRow() + 1;
  chosen_->insertItem(place, known_->currentItem()->text());
  chosen_->setCurrentRow(place);
}

void PipelineEditor::shift(int rows) {
  const int from = chosen_->currentRow();
  if (from < 0 || !chosen_->item(from + rows)) return;
  chosen_->insertItem(from + rows, chosen_->takeItem(from));
  chosen_->setCurrentRow(from + rows);
}

void PipelineEditor::showArguments() {
  const QString step = chosen_->currentItem() ? chosen_->currentItem()->text() : QString();
  const bool takesAny = !step.isEmpty() && !passOf(step).parameters.empty();
  const QString bracketed = takesAny ? step.mid(qt(passOf(step).id).size()) : QString();
  arguments_->setEnabled(takesAny);
  arguments_->setPlaceholderText(takesAny ? "key=value, key=value" : "None");
  arguments_->setText(bracketed.mid(1, bracketed.size() - 2));
  showFault({});
}

void PipelineEditor::takeArguments() try {
  QListWidgetItem* item = chosen_->currentItem();
  if (!item) return;
  const std::vector<std::string> steps =
      passes::expandPipeline(fmt::format("{}({})", passOf(item->text()).id, arguments_->text().toStdString()));
  require(steps.size() == 1, "put a value with brackets in double quotes");
  item->setText(qt(steps[0]));
  summary_->setText(summaryOfStep(item->text()));
  showFault({});
} catch (const InvalidInput& error) {
  showFault(error.what());
}

void PipelineEditor::showFault(const QString& fault) {
  ok_->setEnabled(fault.isEmpty());
  summary_->setStyleSheet(fault.isEmpty() ? "" : "color: " + currentTheme().error.name());
  if (!fault.isEmpty()) summary_->setText(fault);
}

QString PipelineEditor::pipeline() const {
  QStringList steps;
  for (int index = 0; index < chosen_->count(); ++index) steps += chosen_->item(index)->text();
  return steps.isEmpty() ? "none" : steps.join(',');
}

}  // namespace passlens::views
