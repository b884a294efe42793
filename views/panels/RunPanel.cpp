#include "views/panels/RunPanel.h"

#include <QAction>
#include <QCheckBox>
#include <QComboBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QResizeEvent>
#include <QScrollArea>
#include <QSpinBox>
#include <QSplitter>
#include <QThread>
#include <QToolButton>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/inputs/PictureBatches.h"
#include "engine/sequence/SequencePlan.h"
#include "engine/structure/ClaimGroups.h"
#include "runtime/BackendRegistry.h"
#include "views/QtPaths.h"
#include "views/answers/AnswerView.h"
#include "views/answers/MeaningEditor.h"
#include "views/panels/Page.h"
#include "views/panels/SequenceFields.h"
#include "views/pictures/PictureFile.h"

namespace passlens::views {
namespace {

/// Fields for thousands of inputs take seconds to make, so the later ones wait until they are asked for or given a
/// file.
constexpr std::size_t kInputsShownAtOnce = 256;
constexpr int kNameWidth = 230;

bool isNarrow(int panelWidth) { return panelWidth < 900; }

QPushButton* buttonFor(QAction* action, const QString& text) {
  auto* button = new QPushButton(text);
  button->setObjectName(action->objectName());
  button->setEnabled(action->isEnabled());
  QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
  QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
  return button;
}

QSpinBox* counter(int most, const QString& prefix) {
  auto* box = new QSpinBox;
  box->setRange(1, most);
  box->setPrefix(prefix);
  box->setButtonSymbols(QSpinBox::NoButtons);
  return box;
}

QLineEdit* field(const QString& placeholder) {
  auto* edit = new QLineEdit;
  edit->setPlaceholderText(placeholder);
  return edit;
}

QWidget* fileField(QLineEdit* edit, const QString& filter) {
  auto* browse = new QPushButton("…");
  browse->setToolTip("Choose a file");
  edit->setClearButtonEnabled(true);
  QObject::connect(browse, &QPushButton::clicked, edit, [edit, filter] {
    const QString file = QFileDialog::getOpenFileName(edit, "Choose a file", edit->text(), filter);
    if (file.isEmpty()) return;
    edit->setText(file);
    Q_EMIT edit->textEdited(file);
  });
  return row({edit, browse});
}

QString listText(const std::vector<float>& numbers) {
  return qt(join(numbers, ", ", [](float number) { return fmt::format("{:g}", number); }));
}

/// Those that were typed or, failing that, those suggested.
template <class Number>
std::vector<Number> numbersIn(const QLineEdit& edit) {
  static const QRegularExpression kSeparator("[ ,x×]+");
  std::vector<Number> numbers;
  for (const QString& word :
       (edit.text().isEmpty() ? edit.placeholderText() : edit.text()).split(kSeparator, Qt::SkipEmptyParts)) {
    bool isNumber = false;
    numbers.push_back(std::is_integral_v<Number> ? word.toUInt(&isNumber) : word.toDouble(&isNumber));
    require(isNumber, "{} is not a fitting number", quote(word.toStdString()));
  }
  return numbers;
}

/// An empty field leaves the source as it is.
void readSource(const QLineEdit& edit, engine::InputSource& source) {
  if (edit.text().isEmpty()) return;
  source.fill = wholeNumber<double>(edit.text().trimmed().toStdString());
  source.file = source.fill ? std::filesystem::path() : toPath(edit.text());
}

std::string interfaceOf(const Model& model) {
  std::string text;
  for (const Signature& signature : model.info().signatures)
    text += fmt::format("{} {}\n", signature.key, signature.module.value);
  for (const Module& module : model.modules()) {
    for (const InputId input : module.inputs()) text += module[input].name + specText(module[input]);
    text += '\n';
  }
  return text;
}

}  // namespace

RunPanel::RunPanel(QAction* run, QAction* cancel)
    : entries_(new QComboBox),
      backend_(new QComboBox),
      threads_(counter(QThread::idealThreadCount(), "threads ")),
      repeat_(counter(9999, "runs ")),
      seed_(counter(9999, "seed ")),
      keepState_(new QCheckBox("Keep state between runs")),
      sequence_(new SequenceFields),
      labels_(field("From the model, or a file beside it")),
      inputForm_(new QFormLayout),
      moreInputs_(new QPushButton),
      meaning_(new MeaningEditor),
      answers_(new AnswerView),
      picture_(new QLabel),
      results_(new PageView("results")) {
  for (const BackendId backend : runtime::backendsDefaultFirst()) {
    backend_->addItem(qt(nameOf(backend)), int{backend.value});
  }
  backend_->setObjectName("backend");
  backend_->setToolTip("Back end");
  connect(backend_, &QComboBox::currentIndexChanged, this,
          [this] { Q_EMIT backendChosen(BackendId{backend_->currentData().value<std::uint8_t>()}); });
  repeat_->setObjectName("runs");
  seed_->setMinimum(0);
  seed_->setValue(0);
  seed_->setToolTip("For random inputs");
  keepState_->setObjectName("keep-state");
  keepState_->setToolTip("With several runs, each starts from the variables that the one before left");
  entries_->setToolTip("Signature");
  labels_->setObjectName("labels");
  connect(entries_, &QComboBox::activated, this, &RunPanel::listInputs);
  moreInputs_->setObjectName("more-inputs");
  moreInputs_->hide();
  connect(moreInputs_, &QPushButton::clicked, this, [this] { showInputs(inputs_.size() + kInputsShownAtOnce); });
  QPushButton* runButton = buttonFor(run, "Run");
  runButton->setProperty("role", "primary");

  auto* choices = new QWidget;
  QBoxLayout* column =
      stack(choices, {row({runButton, buttonFor(cancel, "Cancel"), nullptr, backend_, threads_, repeat_}), entries_});
  auto* labelForm = new QFormLayout;
  labelForm->addRow(plainLabel("Labels", "faint"), fileField(labels_, "Labels (*.txt *.csv);;All files (*)"));
  column->addWidget(sequence_);
  column->addLayout(inputForm_);
  column->addWidget(moreInputs_);
  column->addLayout(labelForm);
  column->addWidget(row({keepState_, nullptr, seed_}));
  column->addWidget(meaning_);
  column->addStretch();
  column->setSpacing(4);
  column->setContentsMargins(10, 8, 10, 6);
  auto* scroller = new QScrollArea;
  scroller->setWidgetResizable(true);
  scroller->setWidget(choices);

  picture_->setAlignment(Qt::AlignTop);
  picture_->setContentsMargins(12, 14, 0, 0);
  picture_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Ignored);
  QWidget* outcome = row({answers_, picture_, results_});
  static_cast<QBoxLayout*>(outcome->layout())->setStretchFactor(answers_, 4);
  static_cast<QBoxLayout*>(outcome->layout())->setStretchFactor(results_, 3);
  outcome->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  splitter->addWidget(scroller);
  splitter->addWidget(outcome);
  splitter->setSizes({450, 800});
  splitter->setStretchFactor(1, 1);
  stack(this, {splitter});
  invalidate();
}

void RunPanel::show(engine::SharedSnapshot snapshot) {
  snapshot_ = std::move(snapshot);
  const std::string interface = snapshot_ ? interfaceOf(opened()) : "";
  if (std::exchange(interface_, interface) == interface) return;
  listEntries();
  listInputs();
}

const Model& RunPanel::opened() const { return snapshot_->timeline->source(); }

ModuleId RunPanel::entry() const { return {entries_->currentData().toUInt()}; }

void RunPanel::listEntries() {
  entries_->clear();
  if (!snapshot_) return;
  const std::vector<Signature>& signatures = opened().info().signatures;
  for (const Signature& signature : signatures) entries_->addItem(qt(nameText(signature.key)), signature.module.value);
  if (entries_->findData(0U) < 0) entries_->insertItem(0, "The first subgraph", 0U);
  entries_->setCurrentIndex(entries_->findData(0U));
  entries_->setVisible(entries_->count() > 1);
}

void RunPanel::listInputs() {
  while (inputForm_->rowCount() > 0) inputForm_->removeRow(0);
  inputs_.clear();
  groups_.clear();
  moreInputs_->hide();
  sequence_->hide();
  if (!snapshot_ || entry().value >= opened().modules().size()) return;
  sequence_->offerFor(opened(), entry());
  const engine::ClaimGroups<Input> groups(opened(), entry());
  for (const auto& [title, positions] : groups.all()) groups_.push_back({positions, title});
  showInputs(kInputsShownAtOnce);
}

void RunPanel::showInputs(std::size_t count) {
  const std::size_t all = opened()[entry()].inputs().size();
  while (inputs_.size() < std::min(count, all)) addInput(inputs_.size());
  moreInputs_->setText(QString("Show more of the %1 inputs (those not shown are random)").arg(all));
  moreInputs_->setVisible(inputs_.size() < all);
}

QLineEdit* RunPanel::addFileField(QFormLayout& form, const QString& placeholder) {
  static const QString kFilter =
      "Inputs (*.npy *.npz *.bin *.raw *.wav *.flac *." + pictureSuffixes().join(" *.") + ");;All files (*)";
  QLineEdit* edit = field(placeholder);
  form.addRow(fileField(edit, kFilter));
  return edit;
}

void RunPanel::addGroup(GroupFields& group) {
  group.opener = new QToolButton;
  group.opener->setObjectName(QString("open-group%1").arg(group.positions[0]));
  group.opener->setText(qt(counted(group.positions.size(), "input")) + "…");
  group.opener->setToolTip("Show a field for each");
  group.opener->setCheckable(true);
  inputForm_->addRow(
      row({plainLabel(fontMetrics().elidedText(qt(group.title), Qt::ElideMiddle, kNameWidth)), nullptr, group.opener}));
  group.file = addFileField(*inputForm_, "Random; or a number or array for all");
  group.file->setObjectName(QString("group%1").arg(group.positions[0]));
  auto* members = new QWidget;
  group.members = new QFormLayout(members);
  group.members->setContentsMargins(12, 0, 0, 0);
  group.members->setSpacing(4);
  inputForm_->addRow(members);
  members->hide();
  connect(group.opener, &QToolButton::toggled, members, &QWidget::setVisible);
}

void RunPanel::addInput(std::size_t index) {
  const Model& model = opened();
  const InputId id = model[entry()].inputs()[index];
  const Input& input = model[entry()][id];
  const bool isPicture = engine::takesPictures(input);
  const auto group = std::ranges::find_if(
      groups_, [&](const GroupFields& each) { return std::ranges::binary_search(each.positions, index); });
  const bool isGrouped = group != groups_.end();
  if (isGrouped && !group->file) addGroup(*group);
  QFormLayout& form = isGrouped ? *group->members : *inputForm_;

  const QString name =
      fontMetrics().elidedText(qt(nameText(displayName(model[entry()], id))), Qt::ElideMiddle, kNameWidth);
  form.addRow(row({plainLabel(name), nullptr, plainLabel(qt(compactSpec(input)), "faint")}));
  InputFields& fields = inputs_.emplace_back();
  fields.file = addFileField(form, isGrouped   ? "As for all"
                                   : isPicture ? "Random; or a number, picture or array"
                                               : "Random; or a number, array or sound");
  fields.file->setObjectName(QString("input%1").arg(index));
  connect(fields.file, &QLineEdit::textEdited, this, [this](const QString& file) { shareOut(file, false); });
  // What an input is given must not be out of sight.
  if (isGrouped)
    connect(fields.file, &QLineEdit::textChanged, group->opener,
            [opener = group->opener] { opener->setChecked(true); });
  if (!input.isStatic()) {
    fields.shape =
        field(qt(join(input.nominalShape(), ", ", [](std::int64_t extent) { return std::to_string(extent); })));
    form.addRow(plainLabel("Shape", "faint"), fields.shape);
  }
  if (!isPicture) return;
  const Normalisation usual = engine::defaultNormalisation(model, entry(), index);
  fields.mean = field(listText(usual.mean));
  fields.deviation = field(listText(usual.deviation));
  fields.resizing = new QComboBox;
  fields.resizing->setObjectName(QString("resizing%1").arg(index));
  fields.resizing->addItems({"Stretch", "Centre crop", "Letterbox"});
  fields.resizing->setToolTip("How a picture gets the input's proportions");
  form.addRow(row(
      {fields.resizing, plainLabel(" (pixel −", "faint"), fields.mean, plainLabel(") ÷", "faint"), fields.deviation}));
}

bool RunPanel::shareOut(const QString& file, bool replaces) {
  if (!file.endsWith(".npz") || !QFileInfo(file).isReadable()) return false;
  std::set<std::size_t> filled;
  try {
    filled = engine::inputsFilledBy(opened(), entry(), toPath(file));
  } catch (const Error& error) {
    setProblem(error.what());
  }
  for (const std::size_t index : filled) {
    showInputs(index + 1);
    if (replaces || inputs_[index].file->text().isEmpty()) inputs_[index].file->setText(file);
  }
  return !filled.empty();
}

void RunPanel::offerInput(const QString& file) {
  if (inputs_.empty() || shareOut(file, true)) return;
  const auto isUnset = [](const InputFields& each) { return each.file->text().isEmpty(); };
  if (std::ranges::none_of(inputs_, isUnset)) showInputs(inputs_.size() + 1);
  const auto unset = std::ranges::find_if(inputs_, isUnset);
  (unset == inputs_.end() ? inputs_[0] : *unset).file->setText(file);
}

engine::RunRequest RunPanel::request() const {
  require(snapshot_ && entry().value < opened().modules().size(), "the model has no graph to run");
  engine::RunRequest request{
      .options = engine::RunOptions{.entry = entry(),
                                    .threads = threads_->value(),
                                    .repeat = repeat_->value(),
                                    .keepState = keepState_->isChecked()},
      .sources = std::vector<engine::InputSource>(opened()[entry()].inputs().size(),
                                                  {.seed = static_cast<std::uint64_t>(seed_->value())}),
      .labels = toPath(labels_->text()),
      .sequence = sequence_->sequence()};
  for (const GroupFields& group : groups_) {
    if (!group.file) continue;
    for (const std::size_t position : group.positions) readSource(*group.file, request.sources[position]);
  }
  for (std::size_t index = 0; const InputFields& fields : inputs_) {
    engine::InputSource& source = request.sources[index++];
    readSource(*fields.file, source);
    if (fields.resizing) source.resizing = static_cast<engine::Resizing>(fields.resizing->currentIndex());
    if (fields.shape && !fields.shape->text().isEmpty()) source.shape = numbersIn<std::int64_t>(*fields.shape);
    if (fields.mean && !(fields.mean->text() + fields.deviation->text()).isEmpty()) {
      source.normalisation = {numbersIn<float>(*fields.mean), numbersIn<float>(*fields.deviation)};
    }
  }
  if (request.sequence.carries) engine::startCarriedAtZero(opened(), entry(), request.sources);
  return request;
}

void RunPanel::setReport(std::shared_ptr<const RunReport> report) {
  report_ = std::move(report);
  setProblem({});
}

void RunPanel::setAnswers(std::shared_ptr<const AnswerPictures> answers) {
  if (answers) meaning_->setMeaning(answers->answers()[0].meaning, answers->answers()[0].outputCount);
  answers_->setPictures(std::move(answers));
  invalidate();
}

void RunPanel::setProblem(const QString& message) {
  problem_ = message;
  invalidate();
}

void RunPanel::setBackend(BackendId backend) {
  const QSignalBlocker quiet(this);
  backend_->setCurrentIndex(backend_->findData(int{backend.value}));
}

void RunPanel::resizeEvent(QResizeEvent* event) {
  if (isNarrow(event->oldSize().width()) != isNarrow(width())) invalidate();
}

void RunPanel::refresh() {
  const bool hasReport = report_ && problem_.isEmpty();
  const AnswerPictures* answers = hasReport ? answers_->pictures().get() : nullptr;
  const bool showsAnswers = answers && answers->areWorthShowing();
  const auto isPicture = [](const Tensor& input) { return engine::takesPictures(input); };
  meaning_->setVisible(answers && (answers->answers()[0].meaning.kind != engine::AnswerKind::None ||
                                   std::ranges::any_of(report_->inputs, isPicture)));
  answers_->setVisible(showsAnswers);
  // Several pictures, or one in a narrow panel, leave no room for the list.
  results_->setVisible(!showsAnswers || !answers->answers()[0].problem.empty() ||
                       (answers->answers().size() == 1 && !isNarrow(width())));
  picture_->setVisible(hasReport && !showsAnswers && !report_->picture.isNull());
  if (!picture_->isHidden()) {
    const int side = isNarrow(width()) ? 56 : 132;
    QPixmap picture = QPixmap::fromImage(
        report_->picture.scaled(QSize(side, side) * devicePixelRatio(), Qt::KeepAspectRatio, Qt::SmoothTransformation));
    picture.setDevicePixelRatio(devicePixelRatio());
    picture_->setPixmap(picture);
  }
  if (hasReport)
    return results_->setHtml(reportPage(*report_, answers ? answers->answers().data() : nullptr, currentTheme()));
  Page page(currentTheme());
  if (problem_.isEmpty())
    page.paragraph(page.faint("Run computes the stage on view. Drop a picture on the window to use it as the input."));
  for (const QString& line : problem_.split('\n'))
    page.paragraph(Page::coloured(line.toStdString(), currentTheme().error));
  results_->setHtml(std::move(page).html());
}

}  // namespace passlens::views
