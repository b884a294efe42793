#include "views/graph/StepBar.h"

#include <QAction>
#include <QEvent>
#include <algorithm>

#include "core/support/Text.h"
#include "passes/pipelines/Registry.h"
#include "views/Threads.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

std::string summaryOf(const engine::Snapshot& snapshot) {
  if (const Rewrite* rewrite = snapshot.rewrite()) return printable(rewrite->reason);
  const engine::Timeline& timeline = *snapshot.timeline;
  if (snapshot.step.stage <= timeline.edits && rewritesOf(timeline, snapshot.step.stage) > 0)
    return printable(rewriteAt(timeline, {snapshot.step.stage, 1}).reason);
  const std::vector<passes::PassInfo> known = passes::allPasses();
  const auto pass = std::ranges::find(known, snapshot.stage().pass, &passes::PassInfo::id);
  return pass == known.end() ? std::string() : std::string(pass->summary);
}

}  // namespace

StepBar::StepBar(Canvas& after, Canvas& before)
    : after_(after),
      before_(before),
      next_(keyedAction(this, "Next change", Qt::Key_BracketRight, "down")),
      previous_(keyedAction(this, "Previous change", Qt::Key_BracketLeft, "up")),
      showChanges_(keyedAction(this, "Show changes", Qt::Key_C)),
      followChanges_(new QAction("Follow changes", this)),
      sideBySide_(keyedAction(this, "Side by side", Qt::Key_S, "side-by-side")),
      title_(plainLabel({}, "strong")),
      summary_(new ElidedLabel("faint")),
      counts_(new QLabel) {
  for (QAction* option : {showChanges_, followChanges_, sideBySide_}) {
    option->setCheckable(true);
    option->setChecked(option != sideBySide_);
  }
  for (const QAction* option : {showChanges_, sideBySide_})
    connect(option, &QAction::toggled, this, &StepBar::styleChanged);
  connect(next_, &QAction::triggered, this, [this] { chooseChange(true); });
  connect(previous_, &QAction::triggered, this, [this] { chooseChange(false); });
  // A long title is cut short, and does not widen the window.
  for (QLabel* label : {title_, counts_}) label->setMinimumWidth(1);
  lineUp(this, {title_, summary_, counts_, toolButton(previous_), toolButton(next_), toolButton(sideBySide_)}, "step");
}

bool StepBar::showsChanges() const { return showChanges_->isChecked(); }
bool StepBar::isSideBySide() const { return sideBySide_->isChecked(); }
void StepBar::setSideBySide(bool sideBySide) { sideBySide_->setChecked(sideBySide); }

void StepBar::show(engine::SharedSnapshot snapshot, bool isDiffDrawn) {
  isDiffDrawn_ = isDiffDrawn;
  discard(std::exchange(snapshot_, std::move(snapshot)));
  describe();
}

std::vector<StepBar::Change> StepBar::changes() const {
  std::vector<Change> list;
  for (Canvas* canvas : {&after_, &before_}) {
    for (const int card : canvas->scene() ? std::span(canvas->scene()->changed) : std::span<const int>()) {
      if (canvas == &after_ || canvas->scene()->cards[card].mark == DiffKind::Removed) list.push_back({canvas, card});
    }
  }
  std::ranges::stable_sort(list, {},
                           [](const Change& each) { return each.canvas->scene()->geometry.boxes[each.index].top(); });
  return list;
}

void StepBar::followChanges() {
  const std::vector<Change> list = changes();
  const auto isInView = [](const Change& each) { return each.canvas->isInView(each.index); };
  if (followChanges_->isChecked() && !list.empty() && std::ranges::none_of(list, isInView))
    list[0].canvas->reveal(list[0].index);
}

void StepBar::chooseChange(bool forwards) {
  const std::vector<Change> list = changes();
  if (list.empty()) return;
  auto current = std::ranges::find(list, after_.selection(), [](const Change& each) { return each.card().entity; });
  if (current == list.end())
    current = std::ranges::find_if(list, [](const Change& each) { return each.index == each.canvas->selectedCard(); });
  const Change next = list[following(current - list.begin(), list.size(), forwards)];
  Q_EMIT changeChosen({next.canvas->scene()->module, next.card().entity});
  next.canvas->reveal(next.index);
}

void StepBar::describe() {
  if (!snapshot_) return;
  const Theme& theme = currentTheme();
  const std::vector<Change> list = changes();
  const bool isFirst = !snapshot_->hasDiff();
  const bool canStep = nextPass(*snapshot_->timeline, {}) != engine::Moment();
  const std::string base = snapshot_->base ? snapshot_->baseTitle() + " → " : "";
  title_->setText(isFirst ? "As opened" : qt(base + snapshot_->title()));
  const QString summary = snapshot_->base ? QString() : qt(summaryOf(*snapshot_));
  summary_->setText(isFirst && canStep ? "Press N to step through the passes." : summary);
  summary_->setToolTip(plainTip(summary_->text()));

  QString counts;
  for (const DiffKind kind : {DiffKind::Added, DiffKind::Changed, DiffKind::Removed}) {
    const auto count = std::ranges::count(list, Mark(kind), [](const Change& each) { return each.card().mark; });
    if (count == 0) continue;
    counts += QString("&nbsp;&nbsp; <span style='color:%1;font-weight:600'>%2 %3 %4</span>")
                  .arg(theme.ink(theme.colourOf(kind)).name(), symbolOf(kind), QString::number(count), wordFor(kind));
  }
  if (counts.isEmpty() && isDiffDrawn_ && !snapshot_->diff.entities.empty())
    counts = "&nbsp;&nbsp; no change in this view";
  counts_->setText(counts.isEmpty() ? counts : "<span>" + counts + "&nbsp;</span>");
  next_->setEnabled(!list.empty());
  previous_->setEnabled(!list.empty());
}

void StepBar::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) describe();
  QFrame::changeEvent(event);
}

}  // namespace passlens::views
