#include "views/panels/PipelineEditor.h"

#include <QDialogButtonBox>
#include <QGridLayout>
#include <QListWidget>
#include <QPushButton>

#include "passes/pipelines/Registry.h"
#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

QString summaryOf(const QString& id) {
  for (const passes::PassInfo& info : passes::allPasses()) {
    if (qt(info.id) == id) return qt(info.summary) + " (" + qt(passes::nameOf(info.exactness)) + ')';
  }
  return {};
}

}  // namespace

PipelineEditor::PipelineEditor(QWidget* parent, const QString& pipeline, const QString& offered)
    : QDialog(parent), known_(new QListWidget), chosen_(new QListWidget) {
  setWindowTitle("Edit the pipeline");
  setObjectName("pipeline-editor");
  resize(680, 560);
  QLabel* summary = plainLabel({}, "faint");
  summary->setWordWrap(true);
  summary->setMinimumHeight(40);
  for (const QListWidget* list : {known_, chosen_}) {
    connect(list, &QListWidget::currentTextChanged, summary,
            [summary](const QString& id) { summary->setText(summaryOf(id)); });
  }
  known_->setObjectName("known");
  for (const passes::PassInfo& info : passes::allPasses()) known_->addItem(qt(info.id));
  known_->sortItems();
  known_->setCurrentItem(known_->findItems(offered, Qt::MatchExactly).value(0));
  connect(known_, &QListWidget::itemDoubleClicked, this, &PipelineEditor::add);
  chosen_->setObjectName("chosen");
  chosen_->setDragDropMode(QAbstractItemView::InternalMove);
  for (const std::string& id : passes::expandPipeline(pipeline.toStdString())) chosen_->addItem(qt(id));

  const auto button = [this](const QString& text, const std::function<void()>& act) {
    auto* made = new QPushButton(text);
    made->setObjectName(text);
    made->setAutoDefault(false);
    connect(made, &QPushButton::clicked, this, act);
    return made;
  };
  auto* closing = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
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
  grid->addWidget(summary, 3, 0, 1, 2);
  grid->addWidget(closing, 4, 0, 1, 2);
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

QString PipelineEditor::pipeline() const {
  QStringList ids;
  for (int index = 0; index < chosen_->count(); ++index) ids += chosen_->item(index)->text();
  return ids.isEmpty() ? "none" : ids.join(',');
}

}  // namespace passlens::views
