#include "views/graph/GraphPane.h"

#include <QActionGroup>
#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <QLineEdit>
#include <QMenu>

#include <fmt/core.h>

#include "core/support/Text.h"
#include "passes/Registry.h"
#include "views/Widgets.h"
#include "views/panels/RunReport.h"

namespace passlens::views {
namespace {

QAction* makeAction(QObject* parent, const QString& text, const QKeySequence& keys, const QIcon& picture = {}) {
  auto* action = new QAction(picture, text, parent);
  action->setShortcut(keys);
  action->setToolTip(QString("%1 (%2)").arg(action->toolTip(), keys.toString(QKeySequence::NativeText)));
  return action;
}

std::string summaryOf(const Snapshot& snapshot) {
  if (const Rewrite* rewrite = snapshot.rewrite()) return printable(rewrite->reason);
  const std::vector<passes::PassInfo> known = passes::allPasses();
  const auto pass = std::ranges::find(known, snapshot.stage().pass, &passes::PassInfo::id);
  return pass == known.end() ? std::string() : std::string(pass->summary);
}

/// The place in a ring that follows or precedes `current`, which is `size` if there is none yet.
std::size_t following(std::size_t current, std::size_t size, bool forwards) {
  if (current == size) return forwards ? 0 : size - 1;
  return (current + (forwards ? 1 : size - 1)) % size;
}

/// GlobalData's offsets change nearly every instruction, and their marks would hide the colours of the back ends.
bool showsFinishedPlan(const Snapshot& snapshot, GraphView view) {
  return view == GraphView::Lowering && snapshot.stage().pass == "global-data-generation" && !snapshot.rewrite() &&
         !snapshot.base;
}

StepDiff withoutRemovals(StepDiff diff) {
  std::erase_if(diff.entities, [](const auto& entry) { return entry.second == DiffKind::Removed; });
  return diff;
}

Amounts amountsFrom(const RunReport& run, Measure measure, const Scene& scene, const Model& opened,
                    const std::stop_token& stop) {
  if (!scene.cards.empty() && (measure == Measure::Range || measure == Measure::Error)) {
    return measureActivations(scene.model, scene.module, measure == Measure::Error ? &opened : nullptr, run.inputs,
                              run.request.options, stop);
  }
  Amounts times;
  for (const passes::InstrProfile& entry : run.result.profile) times[entry.instr] += entry.milliseconds;
  return times;
}

}  // namespace

GraphPane::GraphPane(QAction* back, QAction* forward)
    : canvas_(new Canvas),
      before_(new Canvas),
      views_(new QActionGroup(this)),
      fit_(makeAction(this, "&Fit", Qt::Key_Space, icon("fit"))),
      nextChange_(makeAction(this, "Next change", Qt::Key_BracketRight, icon("down"))),
      previousChange_(makeAction(this, "Previous change", Qt::Key_BracketLeft, icon("up"))),
      showChanges_(makeAction(this, "Show changes", Qt::Key_C)),
      followChanges_(new QAction("Follow changes", this)),
      sideBySide_(makeAction(this, "Side by side", Qt::Key_S, icon("side-by-side"))),
      query_(new QLineEdit),
      matchCount_(plainLabel({}, "faint")),
      foldBy_(new QComboBox),
      measure_(new QComboBox),
      modules_(new QComboBox),
      crumbs_(new QLabel),
      stepTitle_(plainLabel({}, "strong")),
      stepText_(new ElidedLabel("faint")),
      changeCounts_(new QLabel),
      isolationText_(new ElidedLabel("strong")) {
  for (QAction* option : {showChanges_, followChanges_}) {
    option->setCheckable(true);
    option->setChecked(true);
  }
  connect(showChanges_, &QAction::toggled, this, &GraphPane::rebuild);
  sideBySide_->setCheckable(true);
  connect(sideBySide_, &QAction::toggled, this, &GraphPane::rebuild);
  moduleBar_ = makeModuleBar();
  stepBar_ = makeStepBar();
  isolationBar_ = makeIsolationBar();
  before_->setObjectName("before");
  before_->setAccessibleName("Graph before the change");
  before_->hide();
  QWidget* canvases = row({before_, canvas_});
  canvases->setSizePolicy(canvas_->sizePolicy());
  stack(this, {makeToolBar(back, forward), moduleBar_, stepBar_, isolationBar_, canvases});
  makeContextMenu();
  setFocusProxy(canvas_);

  connectCanvas(canvas_, before_);
  connectCanvas(before_, canvas_);
  connect(fit_, &QAction::triggered, canvas_, &Canvas::fit);
  connect(&layoutJob_, &Job::failed, this, &GraphPane::problemFound);
  connect(&heatJob_, &Job::failed, this, &GraphPane::problemFound);
  connect(&searchJob_, &Job::failed, matchCount_, &QLabel::setText);
}

void GraphPane::connectCanvas(Canvas* canvas, Canvas* other) {
  connect(canvas, &Canvas::picked, this, [this, canvas](EntityRef entity) {
    selection_ = {canvas->scene()->module, entity};  // Known here first, so that the view does not move.
    markSelection();
    Q_EMIT selected(selection_);
  });
  connect(canvas, &Canvas::entered, this, [this](ModuleId module) { Q_EMIT selected({module, {}}); });
  connect(canvas, &Canvas::unfolded, this, [this](const std::string& fold) {
    folding_.opened.insert(fold);
    rebuild();
  });
  connect(canvas, &Canvas::moved, other, [canvas, other] { other->alignWith(*canvas); });
}

QWidget* GraphPane::makeToolBar(QAction* back, QAction* forward) {
  QWidget* bar = row({toolButton(back), toolButton(forward)}, "bar");
  auto* line = static_cast<QBoxLayout*>(bar->layout());
  for (int index = 0; const char* name : {"Op", "Object", "Bag", "Lowering"}) {
    QAction* action = views_->addAction(makeAction(this, name + QString(" view"), Qt::Key_1 + index));
    action->setIconText(name);
    action->setCheckable(true);
    action->setChecked(index == 0);
    connect(action, &QAction::triggered, this, [this, index] { setView(static_cast<GraphView>(index)); });
    QWidget* button = toolButton(action);
    button->setProperty("role", "view");
    line->addWidget(button);
    ++index;
  }

  query_->setObjectName("search");
  query_->setPlaceholderText("Search");
  query_->setToolTip("<nobr>A name, operator, type, shape or attribute;</nobr> #12; /regex/; Conv2D &gt; Mul &gt; Add");
  query_->addAction(icon("search"), QLineEdit::LeadingPosition);
  query_->setClearButtonEnabled(true);
  query_->setMaximumWidth(230);
  query_->setMinimumWidth(110);
  connect(query_, &QLineEdit::textChanged, this, [this] { find(true); });
  connect(query_, &QLineEdit::returnPressed, this, [this] { selectMatch(true); });
  matchCount_->setObjectName("matches");
  foldBy_->setObjectName("fold");
  foldBy_->addItems({"No folds", "Repeats", "Scopes"});
  foldBy_->setToolTip("Fold repeated blocks, or name scopes. Double-click a fold to open it.");
  connect(foldBy_, &QComboBox::activated, this, [this](int index) { setFolding(static_cast<Folding::By>(index)); });
  measure_->addItems({"Category", "MACs", "Bytes", "Time", "Range", "Error"});
  measure_->setObjectName("colours");
  measure_->setToolTip(
      "What the colours show. Time, range and error need a run.\nError is the distance from the model as opened, on "
      "the reference back end.");
  connect(measure_, &QComboBox::currentIndexChanged, this, &GraphPane::recolour);
  line->addStretch();
  line->addWidget(matchCount_);
  line->addWidget(query_, 4);
  line->addWidget(foldBy_);
  line->addWidget(measure_);
  line->addWidget(toolButton(fit_));
  return bar;
}

QWidget* GraphPane::makeModuleBar() {
  const auto enter = [this](int index) { Q_EMIT selected({ModuleId{static_cast<std::uint32_t>(index)}, {}}); };
  connect(modules_, &QComboBox::activated, this, enter);
  connect(crumbs_, &QLabel::linkActivated, this, [enter](const QString& link) { enter(link.toInt()); });
  modules_->setFixedWidth(230);
  crumbs_->setTextFormat(Qt::RichText);
  crumbs_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  QWidget* bar = row({crumbs_, modules_}, "step");
  bar->hide();
  return bar;
}

QWidget* GraphPane::makeStepBar() {
  changeCounts_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Preferred);
  for (const bool forwards : {false, true}) {
    connect(forwards ? nextChange_ : previousChange_, &QAction::triggered, this,
            [this, forwards] { selectChange(forwards); });
  }
  return row({stepTitle_, stepText_, changeCounts_, toolButton(previousChange_), toolButton(nextChange_),
              toolButton(sideBySide_)},
             "step");
}

QWidget* GraphPane::makeIsolationBar() {
  auto* showAll = new QAction("Show all", this);
  connect(showAll, &QAction::triggered, this, [this] {
    folding_.isolation.reset();
    rebuild();
  });
  QWidget* button = toolButton(showAll);
  button->setObjectName("show-all");
  QWidget* bar = row({isolationText_, button}, "step");
  bar->hide();
  return bar;
}

void GraphPane::makeContextMenu() {
  canvas_->setContextMenuPolicy(Qt::ActionsContextMenu);
  canvas_->addAction("Highlight &ancestors", Qt::Key_A, this, [this] { light(Direction::Up); });
  canvas_->addAction("Highlight &descendants", Qt::Key_D, this, [this] { light(Direction::Down); });
  canvas_->addAction("Isolate ancestors", Qt::SHIFT | Qt::Key_A, this, [this] { isolate(Direction::Up); });
  canvas_->addAction("Isolate descendants", Qt::SHIFT | Qt::Key_D, this, [this] { isolate(Direction::Down); });
  canvas_->addAction("&Clear highlight, isolation and selection", Qt::Key_Escape, this, &GraphPane::clearEmphasis);
}

void GraphPane::fillMenu(QMenu& menu) {
  constexpr double kZoomStep = 1.25;
  const auto zoomBy = [this](double factor) { return [this, factor] { canvas_->setZoom(canvas_->zoom() * factor); }; };
  menu.addActions(views_->actions());
  menu.addSeparator();
  menu.addAction("Zoom &in", this, zoomBy(kZoomStep))
      ->setShortcuts({Qt::SHIFT | Qt::Key_Up, Qt::Key_Plus, Qt::Key_Equal});
  menu.addAction("Zoom &out", this, zoomBy(1 / kZoomStep))->setShortcuts({Qt::SHIFT | Qt::Key_Down, Qt::Key_Minus});
  menu.addAction("Actual &size", Qt::SHIFT | Qt::Key_Backspace, this, [this] { canvas_->setZoom(1); });
  menu.addAction(fit_);
  menu.addSeparator();
  QAction* focusSearch = menu.addAction("Search", this, [this] {
    query_->setFocus();
    query_->selectAll();
  });
  focusSearch->setShortcuts({QKeySequence::Find, Qt::Key_Slash});
  menu.addAction("Next match", Qt::Key_F3, this, [this] { selectMatch(true); });
  menu.addAction("Previous match", Qt::SHIFT | Qt::Key_F3, this, [this] { selectMatch(false); });
  menu.addActions(canvas_->actions());
  menu.addSeparator();
  menu.addActions({nextChange_, previousChange_, showChanges_, followChanges_, sideBySide_});
}

void GraphPane::addContextActions(const QList<QAction*>& actions) {
  auto* separator = new QAction(this);
  separator->setSeparator(true);
  canvas_->addActions(QList{separator} + actions);
}

void GraphPane::setSideBySide(bool sideBySide) { sideBySide_->setChecked(sideBySide); }

void GraphPane::show(SharedSnapshot snapshot, ModuleId module) {
  const SharedSnapshot old = std::exchange(snapshot_, std::move(snapshot));
  const bool isSameModule = std::exchange(module_, module) == module;
  if (!snapshot_ || !isSameModule) folding_.isolation.reset();
  if (!snapshot_) {
    layoutJob_.cancel();
    trail_.clear();
    folding_.opened.clear();
    return adopt(nullptr);
  }
  showModules();
  if (old && isSameModule && showSameModel(*old, *snapshot_)) {
    if (layoutJob_.isBusy() || !canvas_->scene()) return;
    showFaults();
    return showStep();
  }
  isNewStep_ = isNewStep_ || !old || old->step != snapshot_->step;
  rebuild();
}

void GraphPane::setView(GraphView view) {
  if (std::exchange(view_, view) == view) return;
  views_->actions()[static_cast<int>(view)]->setChecked(true);
  rebuild();
  Q_EMIT viewChanged();
}

void GraphPane::setFolding(Folding::By by) {
  folding_ = {by, {}, folding_.isolation};
  foldBy_->setCurrentIndex(static_cast<int>(by));
  rebuild();
}

void GraphPane::rebuild() {
  if (!snapshot_) return;
  layoutJob_.start([this, snapshot = snapshot_, module = module_, view = view_, folding = folding_,
                    showsDiff = showChanges_->isChecked() && !showsFinishedPlan(*snapshot_, view_),
                    isSplit = sideBySide_->isChecked() && snapshot_->hasDiff()](const std::stop_token& stop) {
    const auto build = [&](const Model& model, const StepDiff& diff) {
      const StepDiff none;
      return std::make_shared<const Scene>(buildScene(model, module, view, showsDiff ? diff : none, folding, stop));
    };
    const StepDiff& diff = snapshot->diff;
    auto scene = isSplit ? build(snapshot->model, withoutRemovals(diff)) : build(snapshot->model, diff);
    return [this, scene, before = isSplit ? build(diff.before, diff) : nullptr] { adopt(scene, before); };
  });
}

void GraphPane::adopt(const std::shared_ptr<const Scene>& scene, const std::shared_ptr<const Scene>& before) {
  before_->setScene(nullptr, false);
  before_->setVisible(before != nullptr);
  const bool holdStill = scene && canvas_->scene() && canvas_->scene()->module == scene->module;
  const bool isOtherPicture = !holdStill || canvas_->scene()->view != scene->view;
  canvas_->setScene(scene, holdStill);
  {
    const QSignalBlocker quiet(before_);
    before_->setScene(before, false);
  }
  find(false);
  recolour();
  isolationBar_->setVisible(scene && folding_.isolation);
  if (!scene) return;
  if (const std::optional<Isolation>& isolation = folding_.isolation) {
    const int root = scene->cardFor(isolation->root);
    isolationText_->setText(
        root < 0
            ? "What was isolated is not in this stage"
            : qt(fmt::format("Only the {} of {} {} ({} hidden)", isolation->descendants ? "descendants" : "ancestors",
                             scene->cards[root].title, scene->cards[root].tag, scene->hiddenCards)));
  }
  markSelection();
  showFaults();
  showStep();
  if (isOtherPicture) canvas_->reveal(canvas_->selectedCard());
  before_->alignWith(*canvas_);
  const std::vector<ChangedCard> changed = changes();
  const bool showsChange =
      std::ranges::any_of(changed, [](const ChangedCard& each) { return each.canvas->isInView(each.card); });
  if (std::exchange(isNewStep_, false) && followChanges_->isChecked() && !changed.empty() && !showsChange)
    changed[0].canvas->reveal(changed[0].card);
  if (!scene->geometry.problem.isEmpty()) Q_EMIT problemFound(scene->geometry.problem);
}

std::vector<GraphPane::ChangedCard> GraphPane::changes() const {
  std::vector<ChangedCard> list;
  for (Canvas* canvas : {canvas_, before_}) {
    for (const int card : canvas->scene() ? std::span(canvas->scene()->marked) : std::span<const int>()) {
      if (canvas == canvas_ || canvas->scene()->cards[card].mark == DiffKind::Removed) list.push_back({canvas, card});
    }
  }
  std::ranges::stable_sort(
      list, {}, [](const ChangedCard& each) { return each.canvas->scene()->geometry.boxes[each.card].top(); });
  return list;
}

void GraphPane::selectChange(bool forwards) {
  const std::vector<ChangedCard> list = changes();
  if (list.empty()) return;
  const auto entityOf = [](const ChangedCard& each) { return each.canvas->scene()->cards[each.card].entity; };
  auto current = std::ranges::find(list, selection_.entity, entityOf);
  if (current == list.end())
    current =
        std::ranges::find_if(list, [](const ChangedCard& each) { return each.card == each.canvas->selectedCard(); });
  const ChangedCard next = list[following(current - list.begin(), list.size(), forwards)];
  selection_ = {next.canvas->scene()->module, entityOf(next)};
  markSelection();
  next.canvas->reveal(next.card);
  Q_EMIT selected(selection_);
}

void GraphPane::showModules() {
  const std::span<const Module> all = snapshot_->model.modules();
  moduleBar_->setVisible(all.size() > 1);
  if (all.size() <= 1) return;
  const auto nameOf = [&](ModuleId id) {
    const std::string& name = all[id.value].name();
    return name.empty() ? "subgraph " + std::to_string(id.value) : printable(name);
  };
  modules_->clear();
  for (const Module& module : all) modules_->addItem(QString("%1  ").arg(module.id().value) + qt(nameOf(module.id())));
  modules_->setCurrentIndex(static_cast<int>(module_.value));

  std::erase_if(trail_, [&](ModuleId id) { return id.value >= all.size(); });
  trail_.erase(std::ranges::find(trail_, module_), trail_.end());
  QString text;
  for (const ModuleId id : trail_) {
    text += QString("<a href='%1' style='text-decoration:none'>%2</a> &nbsp;›&nbsp; ")
                .arg(id.value)
                .arg(escaped(nameOf(id)));
  }
  crumbs_->setText(text + "<b>" + escaped(nameOf(module_)) + "</b>");
  trail_.push_back(module_);
}

void GraphPane::showStep() {
  const Theme& theme = currentTheme();
  const std::vector<ChangedCard> changed = changes();
  const bool isFirst = !snapshot_->hasDiff();
  const bool canStep = nextPass(*snapshot_->timeline, {}) != Step();
  const std::string base = snapshot_->base ? snapshot_->baseTitle() + " → " : "";
  stepTitle_->setText(isFirst ? "As opened" : qt(base + snapshot_->title()));
  const QString summary = snapshot_->base ? QString() : qt(summaryOf(*snapshot_));
  stepText_->setText(isFirst && canStep ? "Press N to step through the passes." : summary);
  stepText_->setToolTip("<p>" + stepText_->text().toHtmlEscaped() + "</p>");

  QString counts;
  for (const DiffKind kind : {DiffKind::Added, DiffKind::Changed, DiffKind::Removed}) {
    const auto count = std::ranges::count(
        changed, Mark(kind), [](const ChangedCard& each) { return each.canvas->scene()->cards[each.card].mark; });
    if (count == 0) continue;
    counts += QString("&nbsp;&nbsp; <span style='color:%1;font-weight:600'>%2 %3 %4</span>")
                  .arg(theme.ink(theme.colourOf(kind)).name(), symbolOf(kind), QString::number(count), wordFor(kind));
  }
  const bool isElsewhere = counts.isEmpty() && showChanges_->isChecked() && !snapshot_->diff.entities.empty();
  if (isElsewhere) counts = "&nbsp;&nbsp; no change in this view";
  changeCounts_->setText("<span>" + counts + "&nbsp;</span>");
  nextChange_->setEnabled(!changed.empty());
  previousChange_->setEnabled(!changed.empty());
}

void GraphPane::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange && canvas_->scene()) showStep();
  QWidget::changeEvent(event);
}

void GraphPane::showFaults() {
  std::vector<EntityRef> faulty;
  for (const Diagnostic& diagnostic : snapshot_->diagnostics()) {
    if (diagnostic.severity == Severity::Error && diagnostic.where.module == module_) {
      faulty.push_back(diagnostic.where.entity);
    }
  }
  canvas_->setFaults(faulty);
}

void GraphPane::setSelection(const Location& selection) {
  if (std::exchange(selection_, selection) == selection) return;
  markSelection();
  canvas_->reveal(canvas_->selectedCard());
}

void GraphPane::markSelection() {
  const bool isHere = canvas_->scene() && canvas_->scene()->module == selection_.module;
  for (Canvas* canvas : {canvas_, before_}) canvas->setSelection(isHere ? selection_.entity : EntityRef());
}

void GraphPane::setRun(std::shared_ptr<const RunReport> run) {
  run_ = std::move(run);
  recolour();
}

void GraphPane::recolour() {
  const auto measure = static_cast<Measure>(measure_->currentIndex());
  canvas_->setHeat({});
  if (!canvas_->scene() || measure == Measure::Category) return heatJob_.cancel();
  heatJob_.start([this, scene = canvas_->scene(), measure, run = run_,
                  timeline = snapshot_->timeline](const std::stop_token& stop) {
    const Amounts measured = run ? amountsFrom(*run, measure, *scene, timeline->stages[0].model, stop) : Amounts();
    return [this, heat = measureCards(*scene, measure, measured)] { canvas_->setHeat(heat); };
  });
}

void GraphPane::stopMeasuring() {
  if (isMeasuring()) measure_->setCurrentIndex(static_cast<int>(Measure::Category));
}

void GraphPane::search(const QString& query) { query_->setText(query); }

void GraphPane::find(bool reveal) {
  matches_.clear();
  if (!canvas_->scene() || query_->text().trimmed().isEmpty()) {
    searchJob_.cancel();
    matchCount_->clear();
    return canvas_->setLit({});
  }
  searchJob_.start([this, scene = canvas_->scene(), query = query_->text(), reveal](const std::stop_token&) {
    return [this, scene, reveal, found = findCards(*scene, query)] {
      std::ranges::copy_if(scene->cardIndex.all(), std::back_inserter(matches_), [&](int card) { return found[card]; });
      matchCount_->setText(QString("%L1 found ").arg(matches_.size()));
      canvas_->setLit(found);
      const bool showsOne = std::ranges::any_of(matches_, [&](int card) { return canvas_->isInView(card); });
      if (reveal && !showsOne && !matches_.empty()) canvas_->reveal(matches_.front());
    };
  });
}

void GraphPane::selectMatch(bool forwards) {
  if (matches_.empty()) return;
  const auto current = std::ranges::find(matches_, canvas_->selectedCard());
  const int card = matches_[following(current - matches_.begin(), matches_.size(), forwards)];
  canvas_->reveal(card);
  Q_EMIT selected({canvas_->scene()->module, canvas_->scene()->cards[card].entity});
}

void GraphPane::light(Direction direction) {
  if (canvas_->selectedCard() >= 0) canvas_->setLit(relatives(*canvas_->scene(), canvas_->selectedCard(), direction));
}

void GraphPane::isolate(Direction direction) {
  if (canvas_->selectedCard() < 0) return;
  folding_.isolation = {canvas_->scene()->cards[canvas_->selectedCard()].entity, direction == Direction::Down};
  rebuild();
}

void GraphPane::clearEmphasis() {
  const bool wasSearching = query_->hasFocus();
  query_->clear();
  canvas_->setLit({});
  canvas_->setFocus();
  if (!snapshot_ || wasSearching) return;
  // The selection stays, to hold the picture still.
  if (std::exchange(folding_.isolation, {})) return rebuild();
  Q_EMIT selected({module_, {}});
}

}  // namespace passlens::views
