#include "views/graph/GraphPane.h"

#include <QActionGroup>
#include <QBoxLayout>
#include <QComboBox>
#include <QMenu>

#include <fmt/core.h>

#include "engine/inspect/RunRecord.h"
#include "views/Widgets.h"
#include "views/graph/ColourBox.h"
#include "views/graph/ModuleBar.h"
#include "views/graph/ScopeOutline.h"
#include "views/graph/SearchBox.h"
#include "views/graph/StepBar.h"

namespace passlens::views {
namespace {

constexpr int kLeastWidth = 420;
constexpr int kRoomyWidth = 660;

/// GlobalData's offsets change nearly every instruction, and their marks would hide the colours of the back ends.
bool showsFinishedPlan(const engine::Snapshot& snapshot, GraphView view) {
  return rulesOf(view).needsLowering && snapshot.stage().pass == "global-data-generation" && !snapshot.rewrite() &&
         !snapshot.base;
}

engine::StepDiff withoutRemovals(engine::StepDiff diff) {
  std::erase_if(diff.entities, [](const auto& entry) { return entry.second == DiffKind::Removed; });
  return diff;
}

/// The selected card, with as much of the scope around it as fits.
void revealInFrame(Canvas& canvas) {
  const int card = canvas.selectedCard();
  if (card < 0) return;
  const Scene& scene = *canvas.scene();
  for (int band = static_cast<int>(scene.bands.size()); band-- > 0;) {
    if (!scene.bands[band].box.contains(scene.geometry.boxes[card])) continue;
    canvas.revealBand(band);
    break;
  }
  canvas.reveal(card);
}

QString isolationText(const Scene& scene, const Isolation& isolation) {
  const int root = scene.cardFor(isolation.root);
  if (root < 0) return "What was isolated is not in this stage";
  return qt(fmt::format("Only the {} of {} {} ({} hidden)", isolation.descendants ? "descendants" : "ancestors",
                        scene.cards[root].title, scene.cards[root].tag, scene.hiddenCards));
}

}  // namespace

GraphPane::GraphPane(QAction* back, QAction* forward)
    : canvas_(new Canvas),
      before_(new Canvas),
      views_(new QActionGroup(this)),
      fit_(keyedAction(this, "&Fit", Qt::Key_Space, "fit")),
      viewBox_(new QComboBox),
      search_(new SearchBox(*canvas_)),
      foldBy_(new QComboBox),
      colours_(new ColourBox(*canvas_)),
      moduleBar_(new ModuleBar),
      stepBar_(new StepBar(*canvas_, *before_)),
      note_(new ElidedLabel("strong")),
      explanation_(new ElidedLabel("faint")),
      outline_(new ScopeOutline),
      showsOutline_(keyedAction(this, "Out&line", Qt::Key_O)) {
  before_->setObjectName("before");
  before_->setAccessibleName("Graph before the change");
  before_->hide();
  QWidget* canvases = row({outline_, before_, canvas_});
  canvases->setSizePolicy(canvas_->sizePolicy());
  stack(this, {makeToolBar(back, forward), moduleBar_, stepBar_, row({explanation_}, "step"), makeNoteBar(), canvases});
  explanation_->setObjectName("explanation");
  explanation_->parentWidget()->hide();
  showsOutline_->setCheckable(true);
  showsOutline_->setChecked(true);
  showOutline();
  makeContextMenu();
  setFocusProxy(canvas_);

  connectCanvas(canvas_, before_);
  connectCanvas(before_, canvas_);
  connect(canvas_, &Canvas::marksToggled, this, &GraphPane::toggleMarks);
  connect(fit_, &QAction::triggered, canvas_, &Canvas::fit);
  connect(search_, &SearchBox::matchChosen, this, [this](const Location& where) {
    choose(where);
    canvas_->reveal(canvas_->selectedCard());
    uncoverSelection();
  });
  connect(showsOutline_, &QAction::toggled, this, &GraphPane::showOutline);
  connect(outline_, &ScopeOutline::chosen, this, &GraphPane::openScope);
  connect(outline_, &ScopeOutline::closed, this, &GraphPane::closeScope);
  connect(colours_, &ColourBox::errorsMeasured, this, &GraphPane::showMeasurements);
  connect(search_, &SearchBox::queryChanged, this, [this] { highlighted_.clear(); });
  connect(moduleBar_, &ModuleBar::chosen, this, [this](ModuleId module) { Q_EMIT selected({module, {}}); });
  connect(stepBar_, &StepBar::styleChanged, this, &GraphPane::rebuild);
  connect(stepBar_, &StepBar::changeChosen, this, &GraphPane::choose);
  connect(colours_, &ColourBox::failed, this, &GraphPane::problemFound);
  connect(&layoutJob_, &Job::failed, this, &GraphPane::problemFound);
}

void GraphPane::connectCanvas(Canvas* canvas, Canvas* other) {
  connect(canvas, &Canvas::picked, this,
          [this, canvas](EntityRef entity) { choose({canvas->scene()->module, entity}); });
  connect(canvas, &Canvas::entered, this, [this](ModuleId module) { Q_EMIT selected({module, {}}); });
  connect(canvas, &Canvas::unfolded, this, [this](const std::string& fold) {
    folding_.opened.insert(fold);
    whenShown_ = [this] { canvas_->centreIfItFits(); };
    rebuild();
  });
  connect(canvas, &Canvas::scopeClosed, this, &GraphPane::closeScope);
  connect(canvas, &Canvas::moved, other, [canvas, other] { other->alignWith(*canvas); });
}

QWidget* GraphPane::makeToolBar(QAction* back, QAction* forward) {
  buttons_ = {toolButton(fit_), toolButton(back), toolButton(forward)};
  QWidget* bar = row({buttons_[1], buttons_[2], viewBox_}, "bar");
  bar->setMinimumWidth(kLeastWidth);
  auto* line = static_cast<QBoxLayout*>(bar->layout());
  for (int index = 0; const std::string& word : graphViewNames()) {
    const QString name = qt(word).left(1).toUpper() + qt(word).mid(1);
    QAction* action = views_->addAction(keyedAction(this, name + " view", Qt::Key_1 + index));
    action->setIconText(name);
    action->setCheckable(true);
    action->setChecked(index == 0);
    connect(action, &QAction::triggered, this, [this, index] { setView(static_cast<GraphView>(index)); });
    QWidget* button = toolButton(action);
    button->setProperty("role", "view");
    line->addWidget(button);
    buttons_ += button;
    viewBox_->addItem(name);
    ++index;
  }
  viewBox_->setToolTip("View");
  connect(viewBox_, &QComboBox::activated, this, [this](int index) { setView(static_cast<GraphView>(index)); });

  foldBy_->setObjectName("fold");
  foldBy_->addItems({"No folds", "Repeats", "Scopes"});
  foldBy_->setToolTip("Fold repeated blocks, or layers, modules and idioms. Double-click a fold to open it.");
  connect(foldBy_, &QComboBox::activated, this, [this](int index) { setFolding(static_cast<ScopeFolds::By>(index)); });
  line->addWidget(search_, 1);
  line->addWidget(foldBy_);
  line->addWidget(colours_);
  line->addWidget(buttons_[0]);
  return bar;
}

void GraphPane::resizeEvent(QResizeEvent* /*event*/) {
  for (QWidget* button : std::as_const(buttons_)) button->setVisible(width() >= kRoomyWidth);
  viewBox_->setVisible(width() < kRoomyWidth);
  showOutline();
}

void GraphPane::showOutline() {
  const engine::ScopeTree* tree = canvas_->scene() ? canvas_->scene()->scopes.find() : nullptr;
  outline_->setFixedWidth(std::clamp(width() / 5 + 10, 150, 280));
  outline_->setColumnHidden(1, width() < kRoomyWidth);
  outline_->setVisible(showsOutline_->isChecked() && tree && tree->scopes().size() > 1 && before_->isHidden());
}

QWidget* GraphPane::makeNoteBar() {
  auto* showAll = new QAction("Show all", this);
  connect(showAll, &QAction::triggered, this, [this] {
    folding_.isolation.reset();
    rebuild();
  });
  QWidget* button = toolButton(showAll);
  button->setObjectName("show-all");
  QWidget* bar = row({note_, button}, "step");
  bar->hide();
  return bar;
}

void GraphPane::makeContextMenu() {
  canvas_->setContextMenuPolicy(Qt::ActionsContextMenu);
  canvas_->addAction("Highlight &ancestors", Qt::Key_A, this, [this] { light(Direction::Up); });
  canvas_->addAction("Highlight &descendants", Qt::Key_D, this, [this] { light(Direction::Down); });
  canvas_->addAction("Isolate ancestors", Qt::SHIFT | Qt::Key_A, this, [this] { isolate(Direction::Up); });
  canvas_->addAction("Isolate descendants", Qt::SHIFT | Qt::Key_D, this, [this] { isolate(Direction::Down); });
  canvas_->addAction("Close the scope aro&und it", Qt::Key_U, this, &GraphPane::closeInnermostScope);
  canvas_->addAction("Close all folds", Qt::SHIFT | Qt::Key_U, this, [this] {
    folding_.opened.clear();
    whenShown_ = [this] { canvas_->centreIfItFits(); };
    rebuild();
  });
  canvas_->addAction("&Mark or unmark", Qt::Key_M, this, [this] {
    if (canvas_->selectedCard() >= 0) toggleMarks({canvas_->selectedCard()});
  });
  canvas_->addAction("&Clear marks, highlight, isolation and selection", Qt::Key_Escape, this,
                     &GraphPane::clearEmphasis);
}

void GraphPane::fillMenu(QMenu& menu) {
  constexpr double kZoomStep = 1.25;
  const auto zoomBy = [this](double factor) { return [this, factor] { canvas_->setZoom(canvas_->zoom() * factor); }; };
  menu.addActions(views_->actions());
  menu.addAction(showsOutline_);
  menu.addSeparator();
  menu.addAction("Zoom &in", this, zoomBy(kZoomStep))
      ->setShortcuts({Qt::SHIFT | Qt::Key_Up, Qt::Key_Plus, Qt::Key_Equal});
  menu.addAction("Zoom &out", this, zoomBy(1 / kZoomStep))->setShortcuts({Qt::SHIFT | Qt::Key_Down, Qt::Key_Minus});
  menu.addAction("Actual &size", Qt::SHIFT | Qt::Key_Backspace, this, [this] { canvas_->setZoom(1); });
  menu.addAction(fit_);
  menu.addSeparator();
  search_->fillMenu(menu);
  menu.addActions(canvas_->actions());
  menu.addSeparator();
  menu.addActions(stepBar_->menuActions());
}

void GraphPane::addContextActions(const QList<QAction*>& actions) {
  auto* separator = new QAction(this);
  separator->setSeparator(true);
  canvas_->addActions(QList{separator} + actions);
}

void GraphPane::setSideBySide(bool sideBySide) { stepBar_->setSideBySide(sideBySide); }
void GraphPane::search(const QString& query) { search_->setQuery(query); }
void GraphPane::colourByPrecision() { colours_->setCurrentIndex(static_cast<int>(Measure::Precision)); }

void GraphPane::measureErrors() { colours_->setCurrentIndex(static_cast<int>(Measure::Error)); }

void GraphPane::setRun(const std::shared_ptr<const engine::RunRecord>& run) {
  colours_->setRun(run);
  const std::shared_ptr<const engine::RunResult> result(run, run ? &run->result : nullptr);
  if (std::exchange(folding_.source.run, result) != result) showMeasurements();
}

void GraphPane::showMeasurements() {
  if (folding_.by != ScopeFolds::By::Nothing && !rulesOf(view_).showsValues()) rebuild();
  Q_EMIT scopeSourceChanged();
}

ScopeSource GraphPane::scopeSource() const {
  return {folding_.source.tree, folding_.source.run,
          snapshot_ ? colours_->errorsOf(snapshot_->model, module_) : nullptr, folding_.source.costs};
}

bool GraphPane::renewScopes(bool isSameModule) {
  const std::vector<engine::Stage>& stages = snapshot_->timeline->stages;
  // Keeping one signature makes a new model, with other modules under the same ids.
  const Model& edited = stages[std::min(snapshot_->step.stage, snapshot_->timeline->edits)].model;
  const Model& first = edited.sharesOriginWith(stages[0].model) ? stages[0].model : edited;
  if (isSameModule && folding_.source.tree.valid() && opened_.isCopyOf(first)) return false;
  opened_ = first;
  // A pass may add modules.
  const Model& owner = module_.value < first.modules().size() ? first : snapshot_->model;
  const Module module = module_.value < owner.modules().size() ? owner[module_] : Module();
  folding_.source.tree = ScopeSource::treeOf(module);
  isBetterFolded_ = engine::isBetterFolded(module);
  return true;
}

void GraphPane::setTargetReport(const std::shared_ptr<const engine::TargetReport>& report) {
  if (std::exchange(target_, report) != report && rulesOf(view_).needsLowering) rebuild();
}

void GraphPane::setOutsideColours(OutsideColours colours) { colours_->setOutside(std::move(colours)); }

bool GraphPane::canCancel() const { return layoutJob_.isBusy() || colours_->isMeasuring(); }

void GraphPane::cancel() {
  colours_->stopMeasuring();
  if (!layoutJob_.isBusy()) return;
  layoutJob_.cancel();
  adopt(nullptr);  // The last picture is of another stage or view.
  showNote("The layout was cancelled");
}

void GraphPane::show(engine::SharedSnapshot snapshot, ModuleId module) {
  const engine::SharedSnapshot old = std::exchange(snapshot_, std::move(snapshot));
  const bool isSameModule = std::exchange(module_, module) == module;
  if (!snapshot_ || !isSameModule) {
    folding_.isolation.reset();
    marked_.clear();
  }
  if (!snapshot_) {
    layoutJob_.cancel();
    moduleBar_->forgetTrail();
    colours_->clearOutside();
    folding_.opened.clear();
    folding_.source = {.run = folding_.source.run};
    opened_ = {};
    Q_EMIT scopeSourceChanged();
    return adopt(nullptr);
  }
  if (old == snapshot_ && isSameModule) return;
  const bool hasNewScopes = renewScopes(isSameModule);
  Q_EMIT scopeSourceChanged();
  moduleBar_->show(snapshot_->model, module);
  if (old && !hasNewScopes && showSameModel(*old, *snapshot_)) {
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
  viewBox_->setCurrentIndex(static_cast<int>(view));
  foldBy_->setEnabled(!rulesOf(view).showsValues());
  explanation_->setText(qt(rulesOf(view).explanation));
  explanation_->setToolTip(explanation_->text());
  explanation_->parentWidget()->setHidden(explanation_->text().isEmpty());
  rebuild();
  Q_EMIT viewChanged();
}

void GraphPane::setFolding(ScopeFolds::By by) {
  chosenFolding_ = by;
  folding_.opened.clear();
  whenShown_ = [this] { canvas_->centreIfItFits(); };
  rebuild();
}

void GraphPane::openScope(int scope) {
  const SceneScopes& scopes = canvas_->scene()->scopes;
  const engine::ScopeTree& tree = *scopes.find();
  for (int each = scope; each > 0; each = tree[each].parent) folding_.opened.insert(tree[each].path);
  const InstrId main = scopes.figures[scope].main;
  if (tree[scope].children.empty() && main) {
    choose({canvas_->scene()->module, main});
    outline_->showScope(scope);
    whenShown_ = [this] { revealInFrame(*canvas_); };
  } else {
    whenShown_ = [this, scope] {
      const std::vector<Band>& bands = canvas_->scene()->bands;
      const auto band = std::ranges::find(bands, scope, &Band::scope);
      if (band != bands.end()) canvas_->revealBand(static_cast<int>(band - bands.begin()));
    };
  }
  rebuild();
}

void GraphPane::closeScope(int scope) {
  const engine::ScopeTree& tree = *canvas_->scene()->scopes.find();
  for (int each = scope; each < tree[scope].end; ++each) folding_.opened.erase(tree[each].path);
  whenShown_ = [this] { canvas_->centreIfItFits(); };
  rebuild();
}

void GraphPane::closeInnermostScope() {
  const Scene* scene = canvas_->scene().get();
  int scope = scene ? scene->scopeOf(canvas_->selectedCard()) : -1;
  while (scope >= 0 && !scene->scopes.isFramed[scope]) scope = (*scene->scopes.find())[scope].parent;
  if (scope >= 0) closeScope(scope);
}

void GraphPane::uncoverSelection() {
  const Scene* scene = canvas_->scene().get();
  isSelectionNew_ = false;
  if (!scene || scene->module != selection_.module) return;
  const std::size_t known = folding_.opened.size();
  for (const std::string& fold : foldsAround(*scene, selection_.entity)) folding_.opened.insert(fold);
  if (folding_.opened.size() == known) return;
  whenShown_ = [this] {
    revealInFrame(*canvas_);
    showSelectedScope();
  };
  rebuild();
}

void GraphPane::rebuild() {
  const bool foldsUnasked = isBetterFolded_ && view_ == GraphView::Op;
  folding_.by = chosenFolding_.value_or(foldsUnasked ? ScopeFolds::By::Scope : ScopeFolds::By::Nothing);
  foldBy_->setCurrentIndex(static_cast<int>(folding_.by));
  if (!snapshot_) return;
  folding_.source = scopeSource();
  layoutJob_.start([this, snapshot = snapshot_, module = module_, view = view_, folding = folding_, target = target_,
                    earlier = canvas_->scene() ? canvas_->scene()->moduleCards : nullptr, showsDiff = showsDiff(),
                    isSplit = stepBar_->isSideBySide() && snapshot_->hasDiff()](const std::stop_token& stop) {
    const auto build = [&](const Model& model, const engine::StepDiff& diff) {
      const engine::StepDiff none;
      return std::make_shared<const Scene>(buildScene(model, module, view, showsDiff ? diff : none, folding, stop,
                                                      earlier, &model == &snapshot->model ? target.get() : nullptr));
    };
    const engine::StepDiff& diff = snapshot->diff;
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
  outline_->setScene(scene);
  showOutline();
  highlighted_.clear();
  search_->refresh();
  colours_->refresh(scene ? snapshot_->timeline->source() : Model());
  showStep();
  showNote(scene && folding_.isolation ? isolationText(*scene, *folding_.isolation) : QString());
  const std::function<void()> moveView = std::exchange(whenShown_, {});
  if (!scene) return;
  showSelection();
  showMarks();
  showFaults();
  if (isOtherPicture) canvas_->reveal(canvas_->selectedCard());
  if (moveView) moveView();
  before_->alignWith(*canvas_);
  if (std::exchange(isNewStep_, false)) stepBar_->followChanges();
  if (isSelectionNew_) uncoverSelection();
  if (!scene->geometry.problem.isEmpty()) Q_EMIT problemFound(scene->geometry.problem);
}

void GraphPane::showStep() { stepBar_->show(snapshot_, canvas_->scene() && showsDiff()); }

bool GraphPane::showsDiff() const { return stepBar_->showsChanges() && !showsFinishedPlan(*snapshot_, view_); }

void GraphPane::showNote(const QString& note) {
  note_->setText(note);
  note_->parentWidget()->setVisible(!note.isEmpty());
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
  showSelection();
  canvas_->reveal(canvas_->selectedCard());
  showSelectedScope();
  isSelectionNew_ = true;
  if (!layoutJob_.isBusy()) uncoverSelection();
}

void GraphPane::showSelectedScope() {
  if (canvas_->scene()) outline_->showScope(canvas_->scene()->scopeOf(canvas_->selectedCard()));
}

void GraphPane::choose(const Location& where) {
  selection_ = where;
  showSelection();
  showSelectedScope();
  Q_EMIT selected(where);
}

void GraphPane::showSelection() {
  const bool isHere = canvas_->scene() && canvas_->scene()->module == selection_.module;
  for (Canvas* canvas : {canvas_, before_}) canvas->setSelection(isHere ? selection_.entity : EntityRef());
}

void GraphPane::toggleMarks(const std::vector<int>& cards) {
  const std::vector<InstrId> instrs = instrsOf(*canvas_->scene(), cards);
  if (std::ranges::all_of(instrs, [&](InstrId instr) { return marked_.contains(instr); })) {
    for (const InstrId instr : instrs) marked_.erase(instr);
  } else {
    marked_.insert(instrs.begin(), instrs.end());
  }
  showMarks();
}

void GraphPane::showMarks() { canvas_->setMarked({marked_.begin(), marked_.end()}); }

std::vector<InstrId> GraphPane::markedInstrs() const {
  const Scene* scene = canvas_->scene().get();
  if (!snapshot_ || !scene || !scene->moduleCards || scene->module != module_) return {};
  std::vector<InstrId> instrs;
  std::ranges::copy_if(marked_, std::back_inserter(instrs),
                       [&](InstrId instr) { return snapshot_->model.contains({module_, instr}); });
  if (instrs.empty()) {
    std::vector<int> cards;
    for (int card = 0; card < scene->cards.size(); ++card) {
      const bool isMeant =
          highlighted_.empty() ? folding_.isolation || card == canvas_->selectedCard() : highlighted_[card];
      if (isMeant) cards.push_back(card);
    }
    instrs = instrsOf(*scene, cards);
  }
  if (instrs.empty()) instrs = {snapshot_->instrFor(selection_)};
  return CardGraph(snapshot_->model[module_]).withFoldedSources(instrs);
}

void GraphPane::light(Direction direction) {
  if (canvas_->selectedCard() < 0) return;
  highlighted_ = relatives(*canvas_->scene(), canvas_->selectedCard(), direction);
  canvas_->setLit(highlighted_);
}

void GraphPane::isolate(Direction direction) {
  if (canvas_->selectedCard() < 0) return;
  folding_.isolation = {canvas_->scene()->cards[canvas_->selectedCard()].entity, direction == Direction::Down};
  rebuild();
}

void GraphPane::clearEmphasis() {
  const bool wasSearching = search_->hasFocus();
  search_->setQuery({});
  highlighted_.clear();
  canvas_->setLit({});
  canvas_->setFocus();
  if (!snapshot_ || wasSearching) return;
  if (!std::exchange(marked_, {}).empty()) return showMarks();
  // The selection stays, to hold the picture still.
  if (std::exchange(folding_.isolation, {})) return rebuild();
  Q_EMIT selected({module_, {}});
}

}  // namespace passlens::views
