#include "views/answers/MeaningEditor.h"

#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>

#include "views/Theme.h"
#include "views/Widgets.h"
#include "views/text/Wording.h"

namespace passlens::views {

MeaningEditor::MeaningEditor()
    : kind_(new QComboBox),
      opener_(new QPushButton("Correct…")),
      beside_(new QMenu(this)),
      threshold_(row({})),
      details_(new QWidget) {
  kind_->setObjectName("answer-kind");
  kind_->setToolTip("What the outputs hold");
  for (const std::string_view name : engine::answerKindNames()) kind_->addItem(qt(capitalised(std::string(name))));
  kind_->setItemText(0, "No overlay");
  connect(kind_, &QComboBox::activated, this, [this](int index) {
    if (static_cast<engine::AnswerKind>(index) == meaning_.kind) return;
    correction_ = {static_cast<engine::AnswerKind>(index)};
    Q_EMIT corrected();
  });
  opener_->setObjectName("correct-meaning");
  opener_->setToolTip("Say how the outputs are laid out");
  opener_->setCheckable(true);
  connect(opener_, &QPushButton::toggled, details_, &QWidget::setVisible);
  auto* beside = new QPushButton("Beside…");
  beside->setObjectName("beside");
  beside->setToolTip("Show the answer of another stage, model, back end or target too");
  beside_->setObjectName("beside-menu");
  connect(beside, &QPushButton::clicked, this,
          [this, beside] { beside_->popup(beside->mapToGlobal(beside->rect().bottomLeft())); });
  auto* grid = new QGridLayout(details_);
  grid->setContentsMargins(0, 4, 0, 0);
  grid->setVerticalSpacing(2);
  grid->setHorizontalSpacing(8);
  details_->hide();
  stack(this, {row({kind_, threshold_, opener_, nullptr, beside}), details_});
  makeFields();
}

void MeaningEditor::setMeaning(const engine::Meaning& meaning, std::size_t outputCount) {
  const bool hasOtherFields = meaning.kind != meaning_.kind || outputCount != outputCount_;
  meaning_ = meaning;
  outputCount_ = outputCount;
  kind_->setCurrentIndex(static_cast<int>(meaning.kind));
  if (hasOtherFields) makeFields();
  for (const auto& [setting, field] : fields_) field->setCurrentText(qt(setting->get(meaning)));
}

void MeaningEditor::makeFields() {
  constexpr int kPerRow = 2;
  for (const auto& [setting, field] : std::exchange(fields_, {})) {
    field->disconnect(this);  // One that has the focus finishes its editing as it goes.
    if (field->lineEdit()) field->lineEdit()->disconnect(this);
  }
  for (const QWidget* holder : {threshold_, details_})
    qDeleteAll(holder->findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
  auto* grid = static_cast<QGridLayout*>(details_->layout());
  int place = 0;
  for (const engine::MeaningSetting* setting : engine::settingsOf(meaning_.kind)) {
    QComboBox* field = fields_.emplace_back(setting, makeField(*setting)).second;
    if (setting->name == "threshold") {
      threshold_->layout()->addWidget(plainLabel("≥", "faint"));
      threshold_->layout()->addWidget(field);
      continue;
    }
    grid->addWidget(plainLabel(qt(capitalised(std::string(setting->name))), "faint"), place / kPerRow,
                    place % kPerRow * 2);
    grid->addWidget(field, place / kPerRow, place % kPerRow * 2 + 1);
    ++place;
  }
  auto* reset = new QPushButton("Undo corrections");
  reset->setObjectName("undo-corrections");
  connect(reset, &QPushButton::clicked, this, [this] {
    forgetCorrection();
    Q_EMIT corrected();
  });
  grid->addWidget(reset, place / kPerRow, place % kPerRow * 2, 1, 2);
}

QComboBox* MeaningEditor::makeField(const engine::MeaningSetting& setting) {
  using enum engine::MeaningSetting::Values;
  auto* field = new QComboBox;
  field->setObjectName("meaning-" + qt(setting.name));
  field->setToolTip(qt(setting.summary));
  for (const std::string_view choice : setting.choices) field->addItem(qt(choice));
  if (setting.values == OptionalOutput) field->addItem("none");
  for (std::size_t i = 0; i < outputCount_ && (setting.values == Output || setting.values == OptionalOutput); ++i)
    field->addItem(QString::number(i));
  const auto takeValue = [this, &setting, field] { take(setting, *field); };
  connect(field, &QComboBox::activated, this, takeValue);
  if (setting.values == Free) {
    field->setEditable(true);
    field->setInsertPolicy(QComboBox::NoInsert);
    field->setCompleter(nullptr);
    connect(field->lineEdit(), &QLineEdit::editingFinished, this, takeValue);
  }
  return field;
}

void MeaningEditor::take(const engine::MeaningSetting& setting, QComboBox& field) {
  const std::string value = field.currentText().trimmed().toStdString();
  engine::Meaning tried = meaning_;
  if (value == setting.get(meaning_) || !setting.set(tried, value))
    return field.setCurrentText(qt(setting.get(meaning_)));
  meaning_ = tried;
  correction_.kind = meaning_.kind;
  correction_.settings[std::string(setting.name)] = value;
  Q_EMIT corrected();
}

}  // namespace passlens::views
