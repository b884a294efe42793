#include "app/window/tools/EditDialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>
#include <QScrollArea>

#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::app {

EditDialog::EditDialog(Workbench& bench, const QString& title, const QString& hint)
    : QDialog(&bench.window()),
      document_(bench.document()),
      form_(new QFormLayout),
      outcome_(views::plainLabel()),
      apply_(new QPushButton("Apply")) {
  constexpr int kWidth = 520;
  setWindowTitle(title);
  setAttribute(Qt::WA_DeleteOnClose);
  QLabel* explanation = views::plainLabel(hint, "faint");
  outcome_->setObjectName("outcome");
  outcome_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  outcome_->hide();
  for (QLabel* label : {explanation, outcome_}) {
    label->setWordWrap(true);
    label->setFixedWidth(kWidth);
  }
  auto* cancel = new QPushButton("Cancel");
  connect(cancel, &QPushButton::clicked, this, &EditDialog::reject);
  apply_->setObjectName("apply");
  apply_->setProperty("role", "primary");
  connect(apply_, &QPushButton::clicked, this, &EditDialog::apply);

  form_->setContentsMargins({});
  auto* layout = new QVBoxLayout(this);
  layout->setSizeConstraint(QLayout::SetFixedSize);
  layout->setSpacing(12);
  layout->addWidget(explanation);
  layout->addWidget(new QScrollArea);
  layout->addWidget(outcome_);
  layout->addWidget(views::row({nullptr, cancel, apply_}));
  connect(&document_, &Document::editRefused, this, [this](const QString& reason) { showOutcome(reason, true); });
  connect(&document_, &Document::editsChanged, this, &QDialog::accept);
}

void EditDialog::addRow(const QString& label, QWidget* field) {
  constexpr int kWidestLabel = 260;
  form_->addRow(views::plainLabel(fontMetrics().elidedText(label, Qt::ElideMiddle, kWidestLabel)), field);
}

QLineEdit* EditDialog::addText(const QString& name, const QString& label, const QString& text,
                               const QString& placeholder) {
  auto* field = new QLineEdit(text);
  field->setObjectName(name);
  field->setPlaceholderText(placeholder);
  addRow(label, field);
  return field;
}

QComboBox* EditDialog::addChoice(const QString& name, const QString& label, const QStringList& choices, int chosen) {
  auto* box = new QComboBox;
  box->setObjectName(name);
  box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  box->addItems(choices);
  box->setCurrentIndex(chosen);
  addRow(label, box);
  return box;
}

QListWidget* EditDialog::addOrder(const QStringList& items) {
  auto* list = new QListWidget;
  list->setDragDropMode(QAbstractItemView::InternalMove);
  list->addItems(items);
  for (int row = 0; row < list->count(); ++row) list->item(row)->setData(Qt::UserRole, row);
  list->setCurrentRow(0);
  const auto mover = [list](const char* name, const QString& text, int step) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    connect(button, &QPushButton::clicked, list, [list, step] {
      const int row = list->currentRow() + step;
      if (list->currentRow() < 0 || row < 0 || row >= list->count()) return;
      list->insertItem(row, list->takeItem(row - step));
      list->setCurrentRow(row);
    });
    return button;
  };
  form_->addRow(list);
  form_->addRow(views::row({mover("up", "Move up", -1), mover("down", "Move down", 1), nullptr}));
  return list;
}

void EditDialog::addCheckBox() {
  auto* box = new QCheckBox("Check the result by running it");
  box->setChecked(checksShapes_);
  connect(box, &QCheckBox::toggled, this, [this](bool isOn) { checksShapes_ = isOn; });
  form_->addRow(box);
}

void EditDialog::ask(std::function<engine::EditRequest()> request) {
  constexpr int kTallest = 380;
  request_ = std::move(request);
  auto* fields = new QWidget;
  fields->setLayout(form_);
  auto* scroller = findChild<QScrollArea*>();
  scroller->setFrameShape(QFrame::NoFrame);
  scroller->setWidgetResizable(true);
  scroller->setWidget(fields);
  fields->ensurePolished();
  scroller->setFixedHeight(std::min(fields->sizeHint().height(), kTallest));
  for (QPushButton* button : findChildren<QPushButton*>()) button->setAutoDefault(false);
  apply_->setDefault(true);
  open();
  if (auto* first = fields->findChild<QLineEdit*>()) {
    first->setFocus();
    first->selectAll();
  }
}

void EditDialog::apply() {
  showOutcome("Working…", false);
  document_.edit(request_(), checksShapes_);
}

void EditDialog::showOutcome(const QString& text, bool isRefusal) {
  constexpr int kLongest = 900;
  apply_->setEnabled(isRefusal);
  outcome_->setText(text.size() > kLongest ? text.left(kLongest) + "…" : text);
  outcome_->setStyleSheet(isRefusal ? "color: " + views::currentTheme().error.name() : QString());
  outcome_->show();
}

void EditDialog::reject() {
  document_.cancelEditing();
  QDialog::reject();
}

}  // namespace passlens::app
