#include "app/Document.h"

#include <QFileInfo>

#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/support/Text.h"
#include "passes/Registry.h"
#include "passes/saving/SaveStage.h"
#include "views/Paths.h"

namespace passlens::app {
namespace {

using views::Job;
using views::qt;
using views::toPath;

/// Passes read the weights, so a file this large is only verified until the user names a pipeline.
constexpr std::uint64_t kHugeFileBytes = std::uint64_t{256} << 20;
constexpr std::size_t kMostInstrsVerifiedAtEveryPass = 5000;
constexpr int kSettlingMilliseconds = 300;

passes::Verification verificationFor(const Model& model) {
  std::size_t instrs = 0;
  for (const Module& module : model.modules()) instrs += module.idLimit<Instr>();
  return instrs <= kMostInstrsVerifiedAtEveryPass ? passes::Verification::EveryPass
                                                  : passes::Verification::FirstAndLast;
}

views::Step clamped(views::Step step, const passes::Timeline& timeline) {
  if (step.stage >= timeline.stages.size()) return {timeline.stages.size() - 1};
  return {step.stage, std::min(step.rewrite, timeline.stages[step.stage].journal.rewrites.size())};
}

}  // namespace

Document::Document(QObject* parent) : QObject(parent) {
  for (Job* job : {&pipelineJob_, &stepJob_, &saveJob_}) connect(job, &Job::failed, this, &Document::failed);
  connect(&openJob_, &Job::failed, this, [this](const QString& message) {
    Q_EMIT failed(message.contains(opening_) ? message : "Cannot open " + opening_ + ": " + message);
  });
  connect(&pipelineJob_, &Job::failed, this, [this] { waitingRun_ = {}; });
  connect(&runJob_, &Job::failed, this, &Document::runFailed);

  // A file is often written in several goes, or replaced, so wait until it has been quiet for a moment.
  settling_.setSingleShot(true);
  settling_.setInterval(kSettlingMilliseconds);
  connect(&settling_, &QTimer::timeout, this, &Document::reload);
  connect(&watcher_, &QFileSystemWatcher::fileChanged, this, [this] {
    if (timeline_ && timeline_->stages[0].model.info().fileBytes >= kHugeFileBytes && mappedFileChanged())
      forgetModel();
    settling_.start();
  });
}

void Document::open(const QString& file, const QString& member) {
  load(QFileInfo(file).absoluteFilePath(), member, false);
}

void Document::reload() {
  if (file_.isEmpty()) return;
  watchFile();
  if (!openJob_.isBusy()) load(file_, member_, true);
}

void Document::watchFile() {
  if (!watcher_.files().isEmpty()) watcher_.removePaths(watcher_.files());
  if (QFile::exists(file_)) watcher_.addPath(file_);
}

void Document::load(const QString& file, const QString& member, bool isReload) {
  opening_ = QFileInfo(file).fileName();
  openJob_.start([=, this](const std::stop_token&) {
    auto timeline = std::make_shared<passes::Timeline>();
    timeline->stages.push_back({.model = loadModel(toPath(file), member.toStdString())});
    QStringList members;
    for (const std::string& name : containerMembers(toPath(file))) members += qt(name);
    return [=, this] {
      const views::Step step = isReload ? step_ : views::Step{};
      const bool keepsSelection = isReload && selection().module.value < timeline->stages[0].model.modules().size();
      const Location selected = keepsSelection ? selection() : Location{ModuleId{0}};
      isReload ? reset() : forgetModel();
      file_ = file;
      members_ = members;
      member_ = member.isEmpty() ? members.value(0) : member;
      history_ = {selected};
      step_ = step;
      timeline_ = timeline;
      if (!pipelineWasChosen_)
        pipeline_ = timeline->stages[0].model.info().fileBytes < kHugeFileBytes ? "default" : "none";
      snapshot_ = std::make_shared<views::Snapshot>(views::takeSnapshot(timeline_, {}));
      watchFile();
      computeTimeline();
      Q_EMIT snapshotChanged();
      Q_EMIT runChanged();
      Q_EMIT fileChanged();
      if (isReload) Q_EMIT noted("Reloaded " + QFileInfo(file).fileName());
    };
  });
}

void Document::reset() {
  cancel();
  stepJob_.cancel();
  timeline_.reset();
  snapshot_.reset();
  lastRun_.reset();
  options_ = {};
  step_ = {};
  history_ = {{ModuleId{0}}};
  visit_ = 0;
}

void Document::forgetModel() {
  reset();
  Q_EMIT snapshotChanged();
  Q_EMIT runChanged();
}

void Document::close() {
  forgetModel();
  file_.clear();
  members_.clear();
  watchFile();
  Q_EMIT fileChanged();
}

void Document::setPipeline(const QString& pipeline) {
  try {
    passes::expandPipeline(pipeline.toStdString());
  } catch (const std::exception& error) {
    Q_EMIT failed(error.what());
    return;
  }
  pipelineWasChosen_ = true;
  if (std::exchange(pipeline_, pipeline) != pipeline) step_ = {};
  if (timeline_) computeTimeline();
}

void Document::computeTimeline() {
  timelineIsStale_ = true;
  pipelineJob_.start([this, model = timeline_->stages[0].model, pipeline = pipeline_.toStdString(),
                      options = options_](const std::stop_token& stop) {
    auto timeline = std::make_shared<const passes::Timeline>(
        passes::runPipeline(model, pipeline, options, verificationFor(model), stop));
    return [this, timeline] {
      timeline_ = timeline;
      timelineIsStale_ = false;
      goTo(step_);
      const passes::Stage& last = timeline->stages.back();
      if (timeline->stages.size() == 1 && hasErrors(last.diagnostics)) {
        Q_EMIT failed("This model has errors, so it is shown but not transformed or run.");
      } else if (!last.failure.empty()) {
        Q_EMIT failed(qt("The pipeline stopped at " + last.pass + ": " + last.failure));
      }
      if (waitingRun_) std::exchange(waitingRun_, {})();
    };
  });
}

void Document::goTo(views::Step step) {
  if (!timeline_) return;
  step_ = clamped(step, *timeline_);
  stepJob_.start([this, timeline = timeline_, step = step_](const std::stop_token&) {
    return [this, snapshot = std::make_shared<const views::Snapshot>(views::takeSnapshot(timeline, step))] {
      snapshot_ = snapshot;
      Q_EMIT snapshotChanged();
    };
  });
}

void Document::select(const Location& where) {
  if (!timeline_ || where == selection() || where.module.value >= snapshot_->model.modules().size()) return;
  history_.resize(++visit_);
  history_.push_back(where);
  Q_EMIT selectionChanged();
}

void Document::revisit(int direction) {
  if (!canRevisit(direction)) return;
  visit_ += direction;
  Q_EMIT selectionChanged();
}

void Document::run(const views::RunRequest& request) {
  if (!timeline_) return;
  runJob_.start([this, request, model = timeline_->stages[0].model](const std::stop_token&) {
    std::vector<Tensor> inputs;
    inputs.reserve(request.sources.size());
    for (const views::InputSource& source : request.sources) {
      inputs.push_back(views::loadInput(model, request.options.entry, inputs.size(), source));
    }
    return [this, request, inputs] {
      const passes::PipelineOptions wanted = passes::pipelineOptionsFor(request.options, inputs);
      if (std::exchange(options_, wanted) != wanted || (timelineIsStale_ && !pipelineJob_.isBusy())) computeTimeline();
      if (!timelineIsStale_ || step_.stage == 0) return runWith(request, inputs);
      waitingRun_ = [this, request, inputs] { runWith(request, inputs); };
    };
  });
}

void Document::runWith(const views::RunRequest& request, const std::vector<Tensor>& inputs) {
  runJob_.start([this, request, inputs, timeline = timeline_, step = clamped(step_, *timeline_),
                 file = toPath(file_)](const std::stop_token& stop) {
    const views::Snapshot stage = views::takeSnapshot(timeline, step);
    auto report = std::make_shared<views::RunReport>(views::runAndReport(stage.model, file, request, inputs, stop));
    report->stage = step.stage ? "after " + stage.title() : stage.title();
    return [this, report] {
      lastRun_ = report;
      Q_EMIT runChanged();
    };
  });
}

void Document::cancel() {
  waitingRun_ = {};
  for (Job* job : {&openJob_, &pipelineJob_, &runJob_}) job->cancel();
}

void Document::saveStage(const QString& file) {
  if (!snapshot_) return;
  saveJob_.start([this, file, model = snapshot_->model](const std::stop_token&) {
    const std::vector<std::string> notices = passes::saveStage(model, toPath(file));
    return [this, file, notices] {
      Q_EMIT noted("Saved " + file);
      if (!notices.empty()) Q_EMIT failed(qt("Saved, but: " + join(notices, "; ")));
    };
  });
}

}  // namespace passlens::app
