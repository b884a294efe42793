// Times the real window: WindowBench [MODEL...]. Without arguments it makes two graphs that have no narrow place.
#include <QApplication>
#include <QTemporaryDir>
#include <QThread>
#include <QWheelEvent>
#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "app/MainWindow.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Editor.h"
#include "views/Paths.h"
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

/// Returns the longest time for which the GUI thread was busy.
double settle(const app::MainWindow& window) {
  double longest = 0;
  while (!window.activities().isEmpty()) {
    longest = std::max(longest, millisecondsOf([] { QCoreApplication::processEvents(); }));
    QThread::msleep(1);
  }
  return longest;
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

void measure(const QString& file) {
  app::MainWindow window(app::MainWindow::Memory::None);
  window.resize(app::MainWindow::kUsualSize);
  window.show();
  QCoreApplication::processEvents();
  app::Document& document = window.document();
  views::Canvas& canvas = window.graph().canvas();
  double stall = 0;
  const auto finish = [&] { stall = std::max(stall, settle(window)); };

  const double open = millisecondsOf(
      [&] {
        document.open(file);
        finish();
      },
      CLOCK_MONOTONIC);
  if (!canvas.scene()) return fmt::print("{}\n", window.problem().toStdString());
  const double frame = slowestFrame(canvas);
  const double search = millisecondsOf([&] { views::findCards(*canvas.scene(), "softmax"); });
  canvas.setZoom(1);
  std::vector<double> steps(21);
  for (double& step : steps) {
    step = millisecondsOf(
        [&] {
          document.goTo(views::nextRewrite(*document.timeline(), document.snapshot()->step));
          finish();
        },
        CLOCK_MONOTONIC);
  }
  std::ranges::sort(steps);
  fmt::print("| {} | {} | {:.0f} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |\n", QFileInfo(file).fileName().toStdString(),
             canvas.scene()->cards.size(), open, frame, search, steps[steps.size() / 2], stall);
}

}  // namespace

int main(int argc, char** argv) {
  qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  QStringList files = QApplication::arguments().mid(1);
  const QTemporaryDir folder;
  if (files.isEmpty()) {
    files = {folder.filePath("wide.coco"), folder.filePath("dense.coco")};
    for (const QString& file : files) saveModel(awkwardModel(file == files[0]), views::toPath(file));
  }
  fmt::print("| Model | Cards | Open and passes, ms | Frame, ms | Search, ms | Step, ms | Longest stall, ms |\n");
  for (const QString& file : files) measure(file);
}
