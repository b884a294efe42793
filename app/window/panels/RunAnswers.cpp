#include "app/window/panels/RunAnswers.h"

#include <QDockWidget>
#include <QFileDialog>
#include <QLayout>
#include <QMenu>

#include "app/window/workbench/FileDialogs.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/QtPaths.h"
#include "views/answers/AnswerView.h"
#include "views/answers/MeaningEditor.h"
#include "views/panels/RunPanel.h"
#include "views/text/CompareReport.h"

namespace passlens::app {
namespace {

constexpr std::size_t kMostNeighbours = 3;

engine::FinishedRun finishedRunOf(const views::RunReport& report) {
  const engine::RunRequest& request = report.request;
  return {report.stage + ' ' + views::placeText(request.options),
          report.model,
          request.options,
          request.sources,
          report.inputs,
          report.result.outputs,
          report.labels};
}

}  // namespace

RunAnswers::RunAnswers(Workbench& bench, views::RunPanel& panel)
    : QObject(&panel), bench_(bench), document_(bench.document()), panel_(panel) {
  bench.jobs().add(job_);
  views::MeaningEditor& editor = panel.meaningEditor();
  connect(&editor, &views::MeaningEditor::corrected, this, &RunAnswers::update);
  connect(&editor.besideMenu(), &QMenu::aboutToShow, this, [this, &editor] { fillBesideMenu(editor.besideMenu()); });
  connect(&document_, &Document::runChanged, this, [this] {
    runs_.clear();
    update();
  });
  connect(&document_, &Document::anotherFileOpened, this, [this, &editor] {
    editor.forgetCorrection();
    neighbours_.clear();
  });
  panel.answerView().setContextMenuPolicy(Qt::ActionsContextMenu);
  panel.answerView().addAction("Save the picture…", this, [this] { savePicture(); });
}

void RunAnswers::fillBesideMenu(QMenu& menu) {
  menu.clear();
  const std::shared_ptr<const views::RunReport> report = document_.lastRun();
  if (!report) return;
  const auto offer = [&](const QString& text, const engine::Neighbour& neighbour) {
    menu.addAction(text, this, [this, neighbour] { addNeighbour(neighbour); });
  };
  offer("The model as &opened", {.title = "as opened", .stage = document_.timeline()->stages[0].model});
  offer("The stage of this &run, for later runs", {.title = report->stage, .stage = report->model});
  menu.addAction("Another &model…", this, [this] {
    const QString file = QFileDialog::getOpenFileName(&bench_.window(), "Show another model's answer",
                                                      QFileInfo(document_.file()).path(), kModelFilter);
    const std::filesystem::path path = views::toPath(file);
    if (!file.isEmpty()) addNeighbour({.title = printable(path.filename().string()), .file = path});
  });
  menu.addSeparator();
  for (const BackendId backend : runtime::choosableBackends()) {
    const std::string name(nameOf(backend));
    offer("The " + views::qt(name) + " back end", {.title = "on " + name, .backend = backend});
  }
  menu.addSeparator();
  for (const engine::Target& target : bench_.target().comparable())
    offer(views::qt(target.title()).replace('&', "&&"), {.title = "on " + target.title(), .target = target});
  if (neighbours_.size() == kMostNeighbours) {
    for (QAction* action : menu.actions()) action->setEnabled(false);
  }
  menu.addSeparator();
  QAction* clear = menu.addAction("&Nothing", this, [this] {
    neighbours_.clear();
    runs_.clear();
    update();
  });
  clear->setEnabled(!neighbours_.empty());
}

void RunAnswers::addNeighbour(engine::Neighbour neighbour) {
  neighbours_.push_back(std::move(neighbour));
  update();
}

void RunAnswers::update() {
  if (!document_.lastRun()) {
    job_.cancel();
    return panel_.setAnswers({});
  }
  if (runs_.empty()) runs_.push_back(finishedRunOf(*document_.lastRun()));
  job_.start([this, runs = runs_, neighbours = neighbours_,
              correction = panel_.meaningEditor().correction()](const std::stop_token& stop) mutable {
    // A neighbour that does not run is given up, and does not hide the answers that there are.
    QStringList failures;
    while (runs.size() <= neighbours.size()) {
      try {
        runs.push_back(engine::runBeside(runs[0], neighbours[runs.size() - 1], stop));
      } catch (const Error& error) {
        throwIfStopped(stop);
        failures += error.what();
        neighbours.erase(neighbours.begin() + std::ssize(runs) - 1);
      }
    }
    const auto pictures =
        std::make_shared<const views::AnswerPictures>(engine::answersOf(runs, correction, runs.size() > 1));
    return [this, runs, neighbours, pictures, failures] {
      runs_ = runs;
      neighbours_ = neighbours;
      show(pictures);
      if (!failures.isEmpty()) Q_EMIT document_.failed(failures.join('\n'));
    };
  });
}

void RunAnswers::show(const std::shared_ptr<const views::AnswerPictures>& pictures) {
  // The panels start too low for a photograph. After this once, their height is the user's.
  if (pictures->areWorthShowing() && panel_.isVisible() && !std::exchange(hasMadeRoom_, true)) {
    QMainWindow& window = bench_.window();
    QDockWidget* dock = bench_.docks().all().last();
    window.resizeDocks({dock}, {std::max(dock->height(), window.height() / 2)}, Qt::Vertical);
    window.layout()->activate();
  }
  panel_.setAnswers(pictures);
}

void RunAnswers::savePicture() {
  const std::shared_ptr<const views::AnswerPictures> pictures = panel_.answerView().pictures();
  const QString file =
      askWhereToWrite(&bench_.window(), "Save the picture", stemOf(document_.file()) + "-answer", {"PNG (*.png)"});
  if (file.isEmpty()) return;
  bench_.jobs().exportTo(file, [pictures](const std::filesystem::path& path, const std::stop_token&) {
    writeFile(path, pictures->png().toStdString());
  });
}

}  // namespace passlens::app
