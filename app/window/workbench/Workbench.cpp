#include "app/window/workbench/Workbench.h"

#include <QBoxLayout>

#include "app/window/workbench/Banner.h"
#include "app/window/workbench/LoweringOffer.h"
#include "app/window/workbench/MainGraph.h"
#include "app/window/workbench/StatusBar.h"
#include "views/Widgets.h"
#include "views/graph/GraphPane.h"
#include "views/panels/WelcomePage.h"

namespace passlens::app {

Workbench::Workbench(QMainWindow& window, Document& document, Preferences preferences,
                     std::span<const PanelInfo> panels, ModelFiles::WindowMaker makeWindow)
    : window_(window),
      document_(document),
      preferences_(preferences),
      actions_(window, document),
      jobs_(window, document, actions_),
      docks_(window, panels, preferences),
      files_(window, document, actions_, preferences, std::move(makeWindow)),
      banner_(new Banner),
      graph_(makeMainGraph(document, actions_, jobs_, target_)) {
  makeCentre();
  window.setStatusBar(new StatusBar(document, jobs_, actions_.named("cancel")));

  connect(&document, &Document::failed, banner_, &Banner::showMessage);
  connect(&document, &Document::remedyOffered, banner_, &Banner::offer);
  for (const auto change :
       {&Document::fileChanged, &Document::settingsChanged, &Document::pipelineRequested, &Document::editsChanged})
    connect(&document, change, this, [this] { showProblem({}); });
  connect(&document, &Document::fileChanged, this, [this] { docks_.setShown(!document_.file().isEmpty()); });
  connect(&document, &Document::anotherFileOpened, &docks_, &Docks::forgetChoice);
  connect(&docks_, &Docks::panelsAdded, &jobs_, &Jobs::followNewJobs);
}

void Workbench::makeCentre() {
  auto* welcome = new views::WelcomePage(actions_.named("open"));
  window_.setCentralWidget(new QWidget);
  auto* offer = new LoweringOffer(document_, "scheduling", "This stage has no back ends yet.",
                                  [this] { return views::rulesOf(graph_->view()).needsLowering && !target_.chosen(); });
  connect(graph_, &views::GraphPane::viewChanged, offer, &LoweringOffer::refresh);
  connect(&target_, &TargetChoice::changed, offer, &LoweringOffer::refresh);
  QBoxLayout* column = views::stack(window_.centralWidget(), {banner_, offer});
  column->addWidget(welcome, 1);
  column->addWidget(graph_, 1);

  const auto showEither = [this, welcome] {
    const bool isEmpty = document_.file().isEmpty();
    welcome->setHidden(!isEmpty);
    graph_->setHidden(isEmpty);
    if (isEmpty) welcome->setRecentFiles(files_.recent());
  };
  document_.follow(this, showEither, &Document::fileChanged);
  connect(&files_, &ModelFiles::recentChanged, this, showEither);
  connect(welcome, &views::WelcomePage::fileChosen, this, [this](const QString& file) { document_.open(file); });
}

QString Workbench::problem() const { return banner_->message(); }

void Workbench::showProblem(const QString& message) { banner_->showMessage(message); }

void Workbench::attempt(const std::function<void()>& act) try {
  showProblem({});
  act();
} catch (const std::exception& error) {
  showProblem(error.what());
}

void Workbench::setDark(bool dark) const {
  views::applyTheme(dark ? views::darkTheme() : views::lightTheme());
  preferences_.setValue("dark", dark);
}

}  // namespace passlens::app
