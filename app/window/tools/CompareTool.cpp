#include "app/window/tools/CompareTool.h"

#include <QFileDialog>
#include <QMenu>

#include "app/window/tools/Tools.h"
#include "app/window/workbench/FileDialogs.h"
#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/target/TargetComparison.h"
#include "passes/Pass.h"
#include "runtime/BackendRegistry.h"
#include "views/QtPaths.h"
#include "views/compare/ComparePanel.h"
#include "views/compare/ErrorColours.h"
#include "views/graph/GraphPane.h"
#include "views/panels/TablePanel.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

using engine::compare::CompareRequest;

std::string fileTitle(const QString& path) { return printable(QFileInfo(path).fileName().toStdString()); }

}  // namespace

CompareTool::CompareTool(QMenu* menu, Workbench& bench) : QObject(&bench.window()), bench_(bench) {
  addActions(menu);
  bench.jobs().add(job_);
  connect(&job_, &views::Job::busyChanged, this, [this] {
    if (!job_.isBusy()) panel().setReport(report_);
  });
  connect(&bench.document(), &Document::fileChanged, this, &CompareTool::forget);
  connect(&bench.document(), &Document::editsChanged, this, &CompareTool::forget);
}

void CompareTool::addActions(QMenu* tools) {
  const auto nearModel = [this] { return QFileInfo(bench_.document().file()).path(); };
  const auto withChosen = [this](const QString& path, void (CompareTool::*compare)(const QString&)) {
    if (!path.isEmpty()) remember([this, path, compare] { (this->*compare)(path); });
  };
  auto* menu = new QMenu(&bench_.window());
  addToolAction(tools, bench_, "compare-values", "&Compare values with", {}, [] {})->setMenu(menu);

  menu->addAction("Another &model…", this, [=, this] {
    withChosen(QFileDialog::getOpenFileName(&bench_.window(), "Compare with a model", nearModel(), kModelFilter),
               &CompareTool::compareWithModel);
  });
  QAction* base = menu->addAction("", this, [this] { remember([this] { compareWithBase(); }); });
  connect(menu, &QMenu::aboutToShow, this, [this, base] {
    const engine::SharedSnapshot& snapshot = bench_.document().snapshot();
    base->setText(snapshot && snapshot->base ? "The pinned &base" : "The model as &opened");
    base->setEnabled(snapshot && snapshot->hasDiff());
  });
  menu->addSeparator();
  for (const BackendId backend : runtime::choosableBackends()) {
    menu->addAction("The &" + views::qt(nameOf(backend)) + " back end", this,
                    [=, this] { remember([=, this] { compareWithBackend(backend, false); }); });
  }
  for (const BackendId backend : runtime::deviceBackends()) {
    menu->addAction(views::qt(views::capitalised(std::string(nameOf(backend)))) + " in float&16", this,
                    [=, this] { remember([=, this] { compareWithBackend(backend, true); }); });
  }
  QMenu* targets = menu->addMenu("A &target");
  targets->setObjectName("compare-targets");
  connect(targets, &QMenu::aboutToShow, this, [this, targets] {
    targets->clear();
    for (const engine::Target& target : bench_.target().comparable())
      targets->addAction(menuText(views::qt(target.title())), this,
                         [=, this] { remember([=, this] { compareWithTarget(target); }); });
  });
  menu->addSeparator();
  menu->addAction("A &folder of dumped tensors…", this, [=, this] {
    withChosen(QFileDialog::getExistingDirectory(&bench_.window(), "Compare with dumped tensors", nearModel()),
               &CompareTool::compareWithDump);
  });
  menu->addAction("A .&npz file of dumped tensors…", this, [=, this] {
    withChosen(
        QFileDialog::getOpenFileName(&bench_.window(), "Compare with dumped tensors", nearModel(), "NumPy (*.npz)"),
        &CompareTool::compareWithDump);
  });
}

views::ComparePanel& CompareTool::panel() {
  if (panel_) return *panel_;
  const auto action = [this](const QString& text, const QString& tip, const std::function<void()>& act) {
    auto* made = new QAction(text, this);
    made->setToolTip(tip);
    connect(made, &QAction::triggered, this, act);
    return made;
  };
  QAction* again = action("Compare again", "With the stage on view and the inputs as they are now", [this] {
    if (last_) remember(last_);
  });
  QAction* chooseFolder =
      action("Folder of inputs…", "Compare on every picture, .npy or .npz file in a folder", [this] {
        const QString folder =
            QFileDialog::getExistingDirectory(&bench_.window(), "Compare on a folder of inputs", folder_);
        if (!folder.isEmpty()) setFolder(folder);
      });
  dropFolder_ = action("One input", "Compare on the inputs of the Run panel", [this] { setFolder({}); });
  dropFolder_->setEnabled(false);

  panel_ = new views::ComparePanel(again, chooseFolder, dropFolder_);
  Document& document = bench_.document();
  connect(panel_->findChild<views::TablePanel*>(), &views::TablePanel::problemFound, &document, &Document::failed);
  panel_->findChild<views::TablePanel*>()->addRowAction(bench_.actions().named("keep-selected-in"));
  connect(panel_, &views::ComparePanel::selected, &document, &Document::select);
  connect(&document, &Document::selectionChanged, panel_,
          [this, &document] { panel_->setSelection(document.selection()); });
  panel_->setSelection(document.selection());
  bench_.docks().showToolPanel(panel_, "Compare");
  bench_.docks().makeRoomForTable();
  return *panel_;
}

void CompareTool::compareWithModel(const QString& file) {
  start([path = views::toPath(file), title = fileTitle(file)](CompareRequest& request) {
    try {
      request.b = {loadModel(path), request.a.run};
    } catch (const Error&) {
      rethrowWithContext(title);
    }
    request.b = engine::compare::alignedSide(request.a, *request.b);
    request.titles[1] = title + " " + views::placeText(request.b->run);
  });
}

void CompareTool::compareWithBase() {
  start([snapshot = bench_.document().snapshot()](CompareRequest& request) {
    request.b = request.a;
    request.a.model = snapshot->base ? snapshot->diff.before : snapshot->timeline->stages.front().model;
    request.titles = {snapshot->base ? snapshot->baseTitle() : "as opened",
                      snapshot->title() + " " + views::placeText(request.a.run)};
    request.shown = 1;
  });
}

void CompareTool::compareWithBackend(BackendId backend, bool float16) {
  start([backend, float16](CompareRequest& request) {
    engine::RunOptions run = request.a.run;
    run.backend = backend;
    run.lowering = {.device = run.lowering.device};
    run.lowering.device.float16 = float16;
    request.b = {passes::withoutLowering(request.a.model), run};
    request.titles[1] = "the same " + views::placeText(run);
  });
}

void CompareTool::compareWithTarget(const engine::Target& target) {
  start([target](CompareRequest& request) { engine::holdAgainst(target, request); });
}

void CompareTool::compareWithDump(const QString& path) {
  start([dump = views::toPath(path), title = fileTitle(path)](CompareRequest& request) {
    request.dump = dump;
    request.titles[1] = "the tensors in " + title;
  });
}

void CompareTool::remember(std::function<void()> comparison) {
  if (!bench_.document().snapshot()) return;  // A huge file may have changed while a dialog was open.
  last_ = std::move(comparison);
  bench_.attempt(last_);
}

void CompareTool::setFolder(const QString& folder) {
  folder_ = folder;
  dropFolder_->setEnabled(!folder.isEmpty());
  if (last_) remember(last_);
}

void CompareTool::start(const Completion& complete) {
  const Document& document = bench_.document();
  const engine::RunRequest run = bench_.document().runRequest();
  const engine::Snapshot& snapshot = *document.snapshot();
  CompareRequest request{
      .a = {snapshot.model, document.runOptions(run)},
      .inputs = {.sources = run.sources, .sets = {views::toPath(folder_)}, .sequence = run.sequence}};
  request.titles[0] =
      fmt::format("{}{} {}", fileTitle(document.file()), snapshot.step.stage ? " after " + snapshot.title() : "",
                  views::placeText(request.a.run));
  // The folder takes the place of the first input's own file.
  if (!folder_.isEmpty() && !request.inputs.sources.empty()) {
    request.inputs.sources.front().file.clear();
    request.inputs.sources.front().fill.reset();
  }

  bench_.docks().showToolPanel(&panel(), "Compare");
  job_.start([this, request, complete](const std::stop_token& stop) mutable {
    complete(request);
    const auto showProgress = [this, stop](std::size_t done) {
      job_.tell(stop, [this, done] { panel().setStatus(QString("Comparing: %1 done").arg(done)); });
    };
    const auto report = std::make_shared<const engine::compare::CompareReport>(
        engine::compare::runComparison(request, stop, showProgress));
    return [this, report, total = views::errorColours(*report, views::ErrorShare::Total),
            own = views::errorColours(*report, views::ErrorShare::Own)] {
      bench_.graph().setOutsideColours(total);
      bench_.graph().setOutsideColours(own);
      adopt(report);
    };
  });
  panel().setStatus("Comparing…");
}

void CompareTool::adopt(std::shared_ptr<const engine::compare::CompareReport> report) {
  report_ = std::move(report);
  panel().setReport(report_);
  const engine::compare::Comparison& result = report_->result;
  if (!result.ranking.empty()) bench_.document().select(views::locationOf(*report_, result.tensors[result.ranking[0]]));
}

void CompareTool::forget() {
  job_.cancel();
  last_ = {};
  report_.reset();
  if (!panel_) return;
  setFolder({});
  panel_->setReport({});
}

void addCompareTool(QMenu* menu, Workbench& bench) { new CompareTool(menu, bench); }

}  // namespace passlens::app
