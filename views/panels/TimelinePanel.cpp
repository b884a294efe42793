#include "views/panels/TimelinePanel.h"

#include <QAction>
#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QCompleter>
#include <QEvent>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <QTreeView>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/pipelines/Registry.h"
#include "views/Theme.h"
#include "views/Widgets.h"
#include "views/text/Wording.h"

namespace passlens::views {
namespace {

std::string numberText(std::uint64_t count) { return std::to_string(count); }

struct Figure {
  const char* title;
  const char* unit;
  std::uint64_t value;
  std::string (*text)(std::uint64_t);
};

std::array<Figure, 5> figuresOf(const ModelStatistics& statistics) {
  return {{{"Instructions", "instrs", statistics.instrs, numberText},
           {"MACs", "MACs", static_cast<std::uint64_t>(statistics.macs), countText},
           {"Weights", "weights", statistics.weightBytes, sizeText},
           {"Peak memory", "peak", statistics.peakBytes, sizeText},
           {"Own arena", "arena", statistics.arenaBytes, sizeText}}};
}

/// Writes a pass's effect below its name and count, across both columns.
class PassDelegate : public QStyledItemDelegate {
public:
  explicit PassDelegate(QTreeView* tree) : QStyledItemDelegate(tree), tree_(tree) {}

  void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
    QStyledItemDelegate::initStyleOption(option, index);
    if (index.column() == 1) option->text += QChar::Nbsp + QString(QChar::Nbsp);  // Keeps it off the edge.
  }

  /// The tree asks this of thousands of rewrites at a time. Its columns do not fit their contents, so it needs no
  /// width.
  QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& index) const override {
    const bool hasEffect = !index.parent().isValid() && index.data(TimelineModel::kEffectRole).isValid();
    return {0, kFirstLine + (hasEffect ? kSecondLine : 0)};
  }

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const QVariant effect = index.data(TimelineModel::kEffectRole);
    if (!effect.isValid()) return QStyledItemDelegate::paint(painter, option, index);
    tree_->style()->drawPrimitive(QStyle::PE_PanelItemViewItem, &option, painter, tree_);
    QStyleOptionViewItem first = option;
    first.rect.setHeight(kFirstLine);
    first.state &= ~QStyle::State_HasFocus;
    QStyledItemDelegate::paint(painter, first, index);

    QRect line = option.rect.adjusted(0, kFirstLine - 3, 0, 0);
    line.setLeft(tree_->indentation() + 3);
    line.setRight(tree_->viewport()->width() - 4);
    painter->save();
    painter->setClipRect(option.rect);
    painter->setFont(textFont(10));
    painter->setPen(currentTheme().faintText);
    painter->drawText(line, painter->fontMetrics().elidedText(effect.toString(), Qt::ElideRight, line.width()));
    painter->restore();
  }

private:
  static constexpr int kFirstLine = 24;
  static constexpr int kSecondLine = 13;

  QTreeView* tree_;
};

/// The file's index of the operator that a rewrite matched, or else the label of what it did match.
std::string anchorText(const Model& before, const Location& anchor) {
  const Instr* instr = before.contains(anchor) ? before[anchor.module].find(anchor.entity.as<Instr>()) : nullptr;
  if (instr && !instr->origins.empty()) return originsText({instr->origins[0]});
  return anchor.entity ? label(anchor.entity) : std::string();
}

/// The step's reason, and the model's size before and after it.
QString noteOn(const engine::Snapshot& snapshot, const std::array<Figure, 5>& before,
               const std::array<Figure, 5>& after, const Theme& theme) {
  const QString line = "<tr><td style='color:" + theme.faintText.name() + "'>%1</td><td align='right'>%2</td></tr>";
  const auto change = [&](const char* name, std::uint64_t from, std::uint64_t to, std::string (*text)(std::uint64_t)) {
    if (from == to) return line.arg(name, to ? qt(text(to)) : "–");
    return line.arg(name, qt(text(from)) + " → <span style='font-weight:600'>" + qt(text(to)) + "</span>");
  };
  QString html;
  if (snapshot.rewrite()) html += "<p>" + escaped(printable(snapshot.rewrite()->reason)) + "</p>";
  html += "<table width='100%' cellspacing='0' cellpadding='1'>";
  for (std::size_t i = 0; i < after.size(); ++i)
    html += change(after[i].title, before[i].value, after[i].value, after[i].text);
  html += line.arg("Pass time",
                   snapshot.step.stage ? QString::number(snapshot.stage().seconds * 1e3, 'f', 2) + " ms" : "–");
  return html + "</table>";
}

}  // namespace

void TimelineModel::setTimeline(std::shared_ptr<const engine::Timeline> timeline, bool hideIdle) {
  beginResetModel();
  if (timeline != timeline_) statistics_.clear();
  timeline_ = std::move(timeline);
  stages_.clear();
  for (std::size_t stage = 0; timeline_ && stage < timeline_->stages.size(); ++stage) {
    if (!hideIdle || !isIdle(timeline_->stages[stage])) stages_.push_back(stage);
  }
  endResetModel();
}

void TimelineModel::setStatistics(std::vector<ModelStatistics> statistics) {
  statistics_ = std::move(statistics);
  if (rowCount() > 0) Q_EMIT dataChanged(index(0, 0), index(rowCount() - 1, 1));
}

QString TimelineModel::effectOf(std::size_t stage) const {
  const double milliseconds = timeline_->stages[stage].seconds * 1e3;
  QStringList parts{QString::number(milliseconds, 'f', milliseconds < 10 ? 1 : 0) + " ms"};
  if (statistics_.empty()) return parts[0];
  const auto before = figuresOf(statistics_[stage - 1]);
  for (std::size_t i = 0; const Figure& after : figuresOf(statistics_[stage])) {
    const std::uint64_t from = before[i++].value;
    const auto [less, more] = std::minmax(from, after.value);
    if (less != more) parts += (from == more ? "−" : "+") + qt(after.text(more - less)) + ' ' + after.unit;
  }
  return parts.join(" · ");
}

engine::Moment TimelineModel::stepAt(const QModelIndex& index) const {
  if (index.internalId() == 0) return {stages_[index.row()]};
  return {stages_[index.internalId() - 1], static_cast<std::size_t>(index.row()) + 1};
}

QModelIndex TimelineModel::indexOf(engine::Moment step) const {
  const QModelIndex pass = index(std::ranges::find(stages_, step.stage) - stages_.begin(), 0);
  return step.rewrite && pass.isValid() ? index(step.rewrite - 1, 0, pass) : pass;
}

QModelIndex TimelineModel::index(int row, int column, const QModelIndex& parent) const {
  if (!hasIndex(row, column, parent)) return {};
  return createIndex(row, column, static_cast<quintptr>(parent.isValid() ? parent.row() + 1 : 0));
}

QModelIndex TimelineModel::parent(const QModelIndex& child) const {
  return child.isValid() && child.internalId() ? index(child.internalId() - 1, 0) : QModelIndex();
}

int TimelineModel::rowCount(const QModelIndex& parent) const {
  if (!parent.isValid()) return std::ssize(stages_);
  if (parent.internalId() || parent.column() > 0) return 0;
  return std::ssize(timeline_->stages[stepAt(parent).stage].journal.rewrites);
}

int TimelineModel::columnCount(const QModelIndex& /*parent*/) const { return 2; }

QVariant TimelineModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const engine::Moment step = stepAt(index);
  const engine::Stage& stage = timeline_->stages[step.stage];
  const std::vector<Rewrite>& rewrites = stage.journal.rewrites;
  const bool isCount = index.column() == 1;
  const bool hasFailed = !step.rewrite && !stage.failure.empty();
  const std::string name = step.rewrite ? printable(rewrites[step.rewrite - 1].reason)
                           : step.stage ? stage.pass + printable(stage.arguments)
                                        : "As opened";
  switch (role) {
    case Qt::DisplayRole:
      if (!isCount) return qt(name);
      if (step.rewrite)
        return qt(anchorText(timeline_->stages[step.stage - 1].model, rewrites[step.rewrite - 1].anchor));
      return rewrites.empty() ? QString() : QString("%L1").arg(rewrites.size());
    case kEffectRole:
      return step.stage && !step.rewrite && !isIdle(stage) ? effectOf(step.stage) : QVariant();
    case Qt::ToolTipRole:
      if (!step.stage || step.rewrite || hasFailed) return plainTip(qt(hasFailed ? stage.failure : name));
      return plainTip(qt(name) + QString("\nRewrites: %1 · %2").arg(rewrites.size()).arg(effectOf(step.stage)));
    case Qt::TextAlignmentRole:
      return static_cast<int>((isCount ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
    case Qt::FontRole:
      return textFont(step.rewrite || isCount ? 12 : 13);
    case Qt::ForegroundRole:
      if (hasFailed) return QBrush(currentTheme().error);
      return QBrush(step.rewrite || isCount || isIdle(stage) ? currentTheme().faintText : currentTheme().text);
    default:
      return {};
  }
}

TimelinePanel::TimelinePanel(const QList<QAction*>& steps, QAction* hideIdle)
    : hideIdle_(new QCheckBox),
      pipeline_(new QComboBox),
      tree_(new QTreeView),
      note_(plainLabel({}, "note")),
      tools_(row({}, "bar")),
      settings_(new QWidget) {
  for (const passes::PipelineInfo& info : passes::allPipelines()) {
    pipeline_->addItem(qt(info.name));
    pipeline_->setItemData(pipeline_->count() - 1, plainTip(qt(info.summary)), Qt::ToolTipRole);
  }
  pipeline_->setObjectName("pipeline");
  pipeline_->setToolTip(
      "A pipeline, or pipelines and passes joined by commas.\nA pass takes its arguments as name(key=value).");
  pipeline_->setEditable(true);
  pipeline_->completer()->setCaseSensitivity(Qt::CaseSensitive);  // Or it would change the case of an argument.
  pipeline_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  connect(pipeline_, &QComboBox::textActivated, this, &TimelinePanel::pipelineChosen);
  QWidget* bar = row({pipeline_}, "bar");
  for (QAction* step : steps) bar->layout()->addWidget(toolButton(step));
  bar->layout()->setSpacing(1);

  tree_->setObjectName("timeline");
  tree_->setModel(&model_);
  tree_->setHeaderHidden(true);
  tree_->setItemDelegate(new PassDelegate(tree_));
  tree_->setContextMenuPolicy(Qt::ActionsContextMenu);
  tree_->setIndentation(16);
  tree_->header()->setStretchLastSection(false);
  tree_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  tree_->header()->resizeSection(1, 62);
  connect(tree_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& chosen) {
    if (!isFollowing_ && !chosen.isEmpty()) Q_EMIT stepChosen(model_.stepAt(chosen.first().topLeft()));
  });
  hideIdle_->setChecked(hideIdle->isChecked());
  hideIdle_->setProperty("role", "option");
  connect(hideIdle, &QAction::toggled, hideIdle_, &QCheckBox::setChecked);
  connect(hideIdle_, &QCheckBox::toggled, hideIdle, &QAction::setChecked);
  connect(hideIdle_, &QCheckBox::toggled, this, [this] {
    listPasses();
    markStep();
  });

  note_->setTextFormat(Qt::RichText);
  note_->setWordWrap(true);
  note_->setFont(textFont(12));
  connect(&job_, &Job::failed, note_, &QLabel::clear);
  settings_->setObjectName("settings");
  stack(settings_, {})->setContentsMargins(10, 0, 4, 0);
  stack(this, {bar, tools_, tree_, hideIdle_, settings_, note_})->setStretch(2, 1);
}

void TimelinePanel::addTools(const QList<QAction*>& actions) {
  for (QAction* action : actions) tools_->layout()->addWidget(toolButton(action));
}

void TimelinePanel::addContextActions(const QList<QAction*>& actions) { tree_->addActions(actions); }

void TimelinePanel::setSettings(const std::vector<Setting>& settings) {
  constexpr std::size_t kMostShown = 6;
  for (QWidget* old : settings_->findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) {
    old->hide();
    old->deleteLater();  // Its button may be what led here.
  }
  const std::size_t hidden = settings.size() - std::min(settings.size(), kMostShown);
  if (hidden > 0) settings_->layout()->addWidget(plainLabel(QString("%1 more, and:").arg(hidden), "faint"));
  for (const Setting& setting : std::span(settings).subspan(hidden)) {
    auto* text = new ElidedLabel;
    text->setText(setting.text);
    text->setFont(textFont(12));
    text->setToolTip(plainTip(setting.text));
    auto* remove = new QAction(icon("close"), "Remove", text);
    connect(remove, &QAction::triggered, this, setting.undo);
    QWidget* line = row({text, toolButton(remove)});
    settings_->layout()->addWidget(line);
    line->show();
  }
}

void TimelinePanel::setPipeline(const QString& pipeline) {
  pipeline_->setCurrentText(pipeline);
  pipeline_->lineEdit()->setCursorPosition(0);
}

void TimelinePanel::show(engine::SharedSnapshot snapshot) {
  const engine::SharedSnapshot old = std::exchange(snapshot_, std::move(snapshot));
  if (!old || !snapshot_ || old->timeline != snapshot_->timeline) {
    const bool isSameFile =
        old && snapshot_ && old->timeline->stages[0].model.sharesOriginWith(snapshot_->timeline->stages[0].model);
    statistics_.erase(statistics_.lower_bound(isSameFile ? 1 : 0), statistics_.end());
    listPasses();
    countStages();
  }
  markStep();
  if (snapshot_ && !(old && showSameModel(*old, *snapshot_))) describeStep();
}

void TimelinePanel::listPasses() {
  const auto idle = snapshot_ ? std::ranges::count_if(snapshot_->timeline->stages, engine::isIdle) : 0;
  hideIdle_->setText(QString("Hide idle passes (%1)").arg(idle));
  model_.setTimeline(snapshot_ ? snapshot_->timeline : nullptr, hideIdle_->isChecked());
}

void TimelinePanel::markStep() {
  if (!snapshot_) return;
  const QScopedValueRollback following(isFollowing_, true);
  const QModelIndex index = model_.indexOf(snapshot_->step);
  tree_->setCurrentIndex(index);
  tree_->scrollTo(index);
}

std::shared_future<ModelStatistics> TimelinePanel::statisticsAt(const engine::Moment& moment, const Model& model,
                                                                std::shared_ptr<StatisticsTracker> tracker) {
  std::size_t rewrites = rewritesDone(*snapshot_->timeline, moment);
  for (const engine::Stage& earlier : std::span(snapshot_->timeline->stages).first(moment.stage))
    rewrites += earlier.journal.rewrites.size();
  std::shared_future<ModelStatistics>& known = statistics_[rewrites];
  if (!known.valid())
    known = std::async(std::launch::deferred, [model = model, tracker]() mutable {
      return std::exchange(tracker, {})->statisticsOf(std::exchange(model, {}));
    });
  return known;
}

void TimelinePanel::countStages() {
  if (!snapshot_ || snapshot_->timeline->stages.size() < 2) return stagesJob_.cancel();
  const engine::Timeline& timeline = *snapshot_->timeline;
  std::vector<std::shared_future<ModelStatistics>> counts;
  const auto tracker = std::make_shared<StatisticsTracker>();  // Its own, so that no step waits for it.
  counts.reserve(timeline.stages.size());
  for (std::size_t stage = 0; stage < timeline.stages.size(); ++stage)
    counts.push_back(statisticsAt({stage}, timeline.stages[stage].model, tracker));
  stagesJob_.start([this, counts](const std::stop_token& stop) {
    std::vector<ModelStatistics> statistics;
    for (const std::shared_future<ModelStatistics>& count : counts) {
      throwIfStopped(stop);
      statistics.push_back(count.get());
    }
    return [this, statistics] { model_.setStatistics(statistics); };
  });
}

void TimelinePanel::describeStep() {
  const engine::Moment step = snapshot_->step;
  const engine::Moment previous =
      step.rewrite > 1 ? engine::Moment{step.stage, step.rewrite - 1} : engine::Moment{step.stage - 1};
  const auto after = statisticsAt(step, snapshot_->model, snapshot_->tracker);
  const auto before = snapshot_->hasDiff()
                          ? statisticsAt(snapshot_->base.value_or(previous), snapshot_->diff.before, snapshot_->tracker)
                          : after;
  job_.start([this, before, after, snapshot = snapshot_, theme = currentTheme()](const std::stop_token&) {
    return [this, html = noteOn(*snapshot, figuresOf(before.get()), figuresOf(after.get()), theme)] {
      note_->setText(html);
    };
  });
}

void TimelinePanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange && snapshot_) describeStep();
  QWidget::changeEvent(event);
}

}  // namespace passlens::views
