#include "views/panels/TimelinePanel.h"

#include <QAction>
#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QTreeView>

#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "passes/Registry.h"
#include "views/Theme.h"
#include "views/Widgets.h"
#include "views/graph/Card.h"

namespace passlens::views {
namespace {

/// The file's index of the operator that a rewrite matched, or else the label of what it did match.
std::string anchorText(const Model& before, const Location& anchor) {
  const Instr* instr = before.contains(anchor) ? before[anchor.module].find(anchor.entity.as<Instr>()) : nullptr;
  if (instr && !instr->origins.empty()) return originsText({instr->origins[0]});
  return anchor.entity ? label(anchor.entity) : std::string();
}

/// The step's reason, and the model's size before and after it.
QString noteOn(const Snapshot& snapshot, const Theme& theme) {
  const ModelStatistics after = statisticsOf(snapshot.model);
  const ModelStatistics before = snapshot.step.stage ? statisticsOf(snapshot.diff.before) : after;
  const QString line = "<tr><td style='color:" + theme.faintText.name() + "'>%1</td><td align='right'>%2</td></tr>";
  const auto change = [&](const char* name, std::uint64_t from, std::uint64_t to, std::string (*text)(std::uint64_t)) {
    if (from == to) return line.arg(name, to ? qt(text(to)) : "–");
    return line.arg(name, qt(text(from)) + " → <span style='font-weight:600'>" + qt(text(to)) + "</span>");
  };
  QString html;
  if (snapshot.rewrite()) html += "<p>" + escaped(printable(snapshot.rewrite()->reason)) + "</p>";
  html += "<table width='100%' cellspacing='0' cellpadding='1'>";
  html +=
      change("Instructions", before.instrs, after.instrs, [](std::uint64_t count) { return std::to_string(count); });
  html += change("MACs", before.macs, after.macs, countText);
  html += change("Weights", before.weightBytes, after.weightBytes, sizeText);
  html += change("Arena", before.arenaBytes, after.arenaBytes, sizeText);
  html += line.arg("Pass time",
                   snapshot.step.stage ? QString::number(snapshot.stage().seconds * 1e3, 'f', 2) + " ms" : "–");
  return html + "</table>";
}

}  // namespace

void TimelineModel::setTimeline(std::shared_ptr<const passes::Timeline> timeline, bool hideIdle) {
  beginResetModel();
  timeline_ = std::move(timeline);
  stages_.clear();
  for (std::size_t stage = 0; timeline_ && stage < timeline_->stages.size(); ++stage) {
    if (!hideIdle || !isIdle(timeline_->stages[stage])) stages_.push_back(stage);
  }
  endResetModel();
}

Step TimelineModel::stepAt(const QModelIndex& index) const {
  if (index.internalId() == 0) return {stages_[index.row()]};
  return {stages_[index.internalId() - 1], static_cast<std::size_t>(index.row()) + 1};
}

QModelIndex TimelineModel::indexOf(Step step) const {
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
  const Step step = stepAt(index);
  const passes::Stage& stage = timeline_->stages[step.stage];
  const std::vector<Rewrite>& rewrites = stage.journal.rewrites;
  const bool isCount = index.column() == 1;
  const bool hasFailed = !step.rewrite && !stage.failure.empty();
  const std::string name = step.rewrite ? printable(rewrites[step.rewrite - 1].reason)
                           : step.stage ? stage.pass
                                        : "As opened";
  switch (role) {
    case Qt::DisplayRole:
      if (!isCount) return qt(name);
      if (step.rewrite)
        return qt(anchorText(timeline_->stages[step.stage - 1].model, rewrites[step.rewrite - 1].anchor));
      return rewrites.empty() ? QString() : QString("%L1").arg(rewrites.size());
    case Qt::ToolTipRole:
      return "<p>" + escaped(hasFailed ? stage.failure : isCount && !step.rewrite ? "Rewrites" : name) + "</p>";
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
    : hideIdle_(new QCheckBox), pipeline_(new QComboBox), tree_(new QTreeView), note_(plainLabel({}, "note")) {
  for (const passes::PipelineInfo& info : passes::allPipelines()) {
    pipeline_->addItem(qt(info.name));
    pipeline_->setItemData(pipeline_->count() - 1, qt(info.summary), Qt::ToolTipRole);
  }
  pipeline_->setObjectName("pipeline");
  pipeline_->setToolTip("A pipeline, or pipelines and passes joined by commas");
  pipeline_->setEditable(true);
  pipeline_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  connect(pipeline_, &QComboBox::textActivated, this, &TimelinePanel::pipelineChosen);
  QWidget* bar = row({pipeline_}, "bar");
  for (QAction* step : steps) bar->layout()->addWidget(toolButton(step));
  bar->layout()->setSpacing(1);

  tree_->setObjectName("timeline");
  tree_->setModel(&model_);
  tree_->setHeaderHidden(true);
  tree_->setUniformRowHeights(true);
  tree_->setIndentation(16);
  tree_->header()->setStretchLastSection(false);
  tree_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  tree_->header()->resizeSection(1, 60);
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
  stack(this, {bar, tree_, hideIdle_, note_})->setStretch(1, 1);
}

void TimelinePanel::setPipeline(const QString& pipeline) { pipeline_->setCurrentText(pipeline); }

void TimelinePanel::show(SharedSnapshot snapshot) {
  const SharedSnapshot old = std::exchange(snapshot_, std::move(snapshot));
  if (!old || !snapshot_ || old->timeline != snapshot_->timeline) listPasses();
  markStep();
  if (snapshot_ && !(old && showSameModel(*old, *snapshot_))) describeStep();
}

void TimelinePanel::listPasses() {
  const auto idle = snapshot_ ? std::ranges::count_if(snapshot_->timeline->stages, isIdle) : 0;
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

void TimelinePanel::describeStep() {
  job_.start([this, snapshot = snapshot_, theme = currentTheme()](const std::stop_token&) {
    return [this, html = noteOn(*snapshot, theme)] { note_->setText(html); };
  });
}

}  // namespace passlens::views
