// Times the real window: WindowBench [--steps] [MODEL...]. Without a model it makes two graphs that have no narrow
// place. With --steps it times only stepping, in every view.
// With PASSLENS_CPU_TIME set it gives the processor time of all threads in place of wall time, for a busy machine.
#include <QApplication>
#include <QComboBox>
#include <QTableView>
#include <QTemporaryDir>
#include <QThread>
#include <QThreadPool>
#include <QWheelEvent>
#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "app/window/MainWindow.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Editor.h"
#include "core/support/Error.h"
#include "views/QtPaths.h"
#include "views/graph/GraphExport.h"
#include "views/graph/GraphPane.h"

using namespace passlens;

namespace {

/// By default the calling thread's processor time, which other load on the machine hardly disturbs.
double millisecondsOf(const std::function<void()>& work, clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  const auto now = [clock] {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
  };
  const double start = now();
  work();
  return now() - start;
}

/// Either 2,000 branches side by side, or a chain in which each link also reads the 100 before it.
Model awkwardModel(bool isWide) {
  constexpr int kCount = 2000;
  ModelBuilder builder(1);
  Editor editor = builder.edit(ModuleId{0});
  const BlockId block = editor.appendBlock();
  const TensorSpec spec{ElementType::Float32, {1, 8}};
  const auto apply = [&](OpKind kind, std::vector<ObjectId> inputs) {
    const ObjectId result = editor.addTemporary(spec, "t");
    editor.append(block, editor.addEval({.kind = kind, .inputs = std::move(inputs), .outputs = {result}}));
    return result;
  };
  std::vector<ObjectId> values{editor.addTemporary(spec, "x")};
  editor.add(Input{editor.module()[values[0]]});
  for (int index = 0; index < kCount; ++index) {
    const ObjectId source = isWide ? values[0] : values.back();
    std::vector<ObjectId> terms(values.end() - std::min<int>(isWide ? 0 : 100, values.size()), values.end());
    terms.push_back(apply(OpKind::Tanh, {source}));
    values.push_back(isWide ? apply(OpKind::Abs, terms) : apply(OpKind::AddN, terms));
  }
  editor.add(Output{editor.module()[isWide ? apply(OpKind::AddN, values) : values.back()]});
  return std::move(builder).finish();
}

/// The median over some steps of the wheel, at the zoom where that is slowest.
double slowestFrame(views::Canvas& canvas) {
  double slowest = 0;
  for (const double zoom : {2.0, 1.0, 0.5, 0.3, 0.2, 0.1, 0.05, 0.01, 0.001, 0.0}) {
    canvas.setZoom(zoom);
    std::vector<double> frames;
    for (int frame = 0; frame < 15; ++frame) {
      QWheelEvent wheel({}, {}, {}, {0, -120}, {}, {}, Qt::NoScrollPhase, false);
      QApplication::sendEvent(&canvas, &wheel);
      frames.push_back(millisecondsOf([&] { canvas.repaint(); }));
    }
    std::ranges::sort(frames);
    slowest = std::max(slowest, frames[frames.size() / 2]);
  }
  return slowest;
}

/// Actions and their figures.
using Rows = std::vector<std::pair<std::string, std::string>>;

/// One column of the report.
class Column {
public:
  explicit Column(const QString& file) : file_(file) {
    window_.resize(app::MainWindow::kUsualSize);
    window_.show();
    QCoreApplication::processEvents();
  }

  Rows measureStepsInEveryView() && {
    open();
    window_.showPanel("changes");
    graph_.setFolding(views::ScopeFolds::By::Scope);
    timeMedian("op view, folded by scope: next rewrite", "Next rewrite", {1, 1});
    graph_.setFolding(views::ScopeFolds::By::Nothing);
    for (const std::string& view : views::graphViewNames()) {
      graph_.setView(views::graphViewNamed(view));
      timeMedian(view + " view: next pass", "Next pass", {});
      timeMedian(view + " view: previous pass", "Previous pass", {SIZE_MAX});
      // The middle of a long pass is farthest from the stages that the timeline keeps.
      const auto& stages = document_.snapshot()->timeline->stages;
      const auto longest = std::ranges::max_element(
          stages, {}, [](const engine::Stage& stage) { return stage.journal.rewrites.size(); });
      const engine::Moment middle{static_cast<std::size_t>(longest - stages.begin()),
                                  longest->journal.rewrites.size() / 2};
      timeMedian(view + " view: next rewrite", "Next rewrite", {1, 1});
      timeMedian(view + " view: next rewrite, longest pass", "Next rewrite", middle);
      timeMedian(view + " view: previous rewrite, longest pass", "Previous rewrite", middle);
    }
    return std::move(rows_);
  }

  Rows measureEveryAction() && {
    open();
    costOf([&] { graph_.setFolding(views::ScopeFolds::By::Nothing); });
    rows_.emplace_back("Frame", fmt::format("{:.1f}", slowestFrame(graph_.canvas())));
    graph_.canvas().setZoom(1);
    measureGraph();
    measureValues();
    measureTables();
    measureSteps();
    time("Switch theme", [&] { window_.bench().setDark(!views::currentTheme().dark); });
    time("Reload", [&] { document_.reload(); });
    time("Close", [&] { document_.close(); });
    return std::move(rows_);
  }

private:
  struct Cost {
    double whole = 0;  ///< Until all that is on view is up to date.
    double stall = 0;  ///< The longest time for which the GUI thread was busy meanwhile.
  };

  Cost costOf(const std::function<void()>& act) {
    const bool countsProcessor = qEnvironmentVariableIsSet("PASSLENS_CPU_TIME");
    // Asking whether the window is busy takes processor time too, so it asks less often when that is what counts.
    const unsigned long pause = countsProcessor ? 5000 : 500;
    Cost cost;
    cost.whole = millisecondsOf(
        [&] {
          cost.stall = millisecondsOf(act);
          for (bool isBusy = true; isBusy; QThread::usleep(pause)) {
            isBusy = !window_.activities().isEmpty();
            cost.stall = std::max(cost.stall, millisecondsOf([] { QCoreApplication::processEvents(); }));
          }
          QThreadPool::globalInstance()->waitForDone();  // It frees what the action has replaced.
        },
        countsProcessor ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC);
    return cost;
  }

  void report(const std::string& action, const Cost& cost) {
    rows_.emplace_back(action, fmt::format("{:.0f} ({:.0f})", cost.whole, cost.stall));
  }

  void time(const std::string& action, const std::function<void()>& act) { report(action, costOf(act)); }

  /// Triggers a command several times in a row, beginning at `start`.
  void timeMedian(const std::string& action, const QString& command, engine::Moment start) {
    costOf([&] { document_.goTo(start); });
    std::vector<Cost> costs(command.endsWith("pass") ? 3 : 15);
    for (Cost& cost : costs) cost = costOf([&] { trigger(command); });
    std::ranges::sort(costs, {}, &Cost::whole);
    report(action, costs[costs.size() / 2]);
  }

  void open() {
    time("Open, with all passes", [&] { document_.open(file_); });
    require(graph_.canvas().scene() != nullptr, "{}", window_.problem().toStdString());
  }

  void trigger(const QString& text) {
    const QList<QAction*> actions = window_.findChildren<QAction*>();
    (*std::ranges::find(actions, text, &QAction::iconText))->trigger();
  }

  void measureGraph() {
    const std::shared_ptr<const views::Scene> scene = graph_.canvas().scene();
    time("Search", [&] { graph_.search("softmax"); });
    time("Search for a chain", [&] { graph_.search("Mul > Add"); });
    time("Search by regex", [&] { graph_.search("/soft.*x/"); });
    graph_.search({});
    time("Select", [&] { document_.select({scene->module, scene->cards[scene->cards.size() / 2].entity}); });
    time("Highlight ancestors", [&] { trigger("Highlight ancestors"); });
    time("Isolate ancestors", [&] { trigger("Isolate ancestors"); });
    time("Show all", [&] { trigger("Show all"); });
    time("Fold repeats", [&] { graph_.setFolding(views::ScopeFolds::By::Repeats); });
    time("Fold scopes", [&] { graph_.setFolding(views::ScopeFolds::By::Scope); });
    graph_.setFolding(views::ScopeFolds::By::Nothing);
    time("Object view", [&] { graph_.setView(views::GraphView::Object); });
    time("Bag view", [&] { graph_.setView(views::GraphView::Bag); });
    time("Op view", [&] { graph_.setView(views::GraphView::Op); });
    auto* colours = window_.findChild<QComboBox*>("colours");
    time("Colour by bytes", [&] { colours->setCurrentText("Bytes"); });
    time("Run", [&] { document_.run(); });
    time("Run again", [&] { document_.run(); });
    time("Colour by range", [&] { colours->setCurrentText("Range"); });
    colours->setCurrentIndex(0);
    time("Export as SVG", [&] {
      exporting_.start([scene, file = views::toPath(folder_.filePath("graph.svg"))](const std::stop_token&) {
        views::exportScene(*scene, file);
        return [] {};
      });
    });
    time("Save", [&] { document_.saveStage(folder_.filePath("stage.tflite")); });
  }

  void measureValues() {
    time("Show values", [&] { window_.showPanel("values"); });
    const std::shared_ptr<const views::Scene> scene = graph_.canvas().scene();
    time("Values of another tensor",
         [&] { document_.select({scene->module, scene->cards[scene->cards.size() / 3].entity}); });
  }

  void measureTables() {
    for (const char* panel : {"profile", "bags", "tensors"})
      time(fmt::format("Show {}", panel), [&] { window_.showPanel(panel); });
    auto* table = window_.findChild<QWidget*>("tensors")->findChild<QTableView*>();
    time("Sort tensors by name", [&] { table->sortByColumn(table->model()->columnCount() - 1, Qt::AscendingOrder); });
    time("Copy all tensors", [&] {
      table->selectAll();
      table->actions()[0]->trigger();
    });
    window_.showPanel("changes");
  }

  void measureSteps() {
    time("Next pass", [&] { trigger("Next pass"); });
    time("First rewrite of a pass", [&] { trigger("Next rewrite"); });
    time("Next rewrite", [&] { trigger("Next rewrite"); });
    time("Last stage, lowering view", [&] {
      document_.goTo({SIZE_MAX});
      graph_.setView(views::GraphView::Lowering);
    });
    time("Show memory", [&] { window_.showPanel("memory"); });
  }

  QString file_;
  QTemporaryDir folder_;
  app::MainWindow window_{app::MainWindow::Memory::None};
  app::Document& document_ = window_.document();
  views::GraphPane& graph_ = window_.graph();
  views::Job exporting_{&window_, "Exporting"};
  Rows rows_;
};

}  // namespace

int main(int argc, char** argv) {
  qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  QStringList files = QApplication::arguments().mid(1);
  const bool isOnlySteps = files.removeAll("--steps") > 0;
  const QTemporaryDir folder;
  if (files.isEmpty()) {
    files = {folder.filePath("wide.coco"), folder.filePath("dense.coco")};
    for (const QString& file : files) saveModel(awkwardModel(file == files[0]), views::toPath(file));
  }
  std::vector<std::string> lines{"| Milliseconds (longest stall) |", "|---|"};
  for (const QString& file : files) {
    lines[0] += fmt::format(" {} |", QFileInfo(file).completeBaseName().toStdString());
    lines[1] += "---|";
    const Rows rows = isOnlySteps ? Column(file).measureStepsInEveryView() : Column(file).measureEveryAction();
    for (std::size_t line = 2; const auto& [action, figure] : rows) {
      if (line == lines.size()) lines.push_back("| " + action + " |");
      lines[line++] += ' ' + figure + " |";
    }
  }
  for (const std::string& line : lines) fmt::print("{}\n", line);
}
