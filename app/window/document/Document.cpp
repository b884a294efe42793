#include "app/window/document/Document.h"

#include <QFileInfo>

#include "core/formats/FileMapping.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/OutsideStep.h"
#include "passes/pipelines/Registry.h"
#include "views/QtPaths.h"
#include "views/Threads.h"
#include "views/pictures/QtPictures.h"

namespace passlens::app {
namespace {

using views::Job;
using views::qt;
using views::toPath;

/// Passes read the weights, so a file this large is only verified until the user names a pipeline.
constexpr std::uint64_t kHugeFileBytes = std::uint64_t{256} << 20;
constexpr std::size_t kMostInstrsVerifiedAtEveryPass = 5000;
constexpr int kSettlingMilliseconds = 300;

engine::Verification verificationFor(const Model& model) {
  std::size_t instrs = 0;
  for (const Module& module : model.modules()) instrs += module.idLimit<Instr>();
  return instrs <= kMostInstrsVerifiedAtEveryPass ? engine::Verification::EveryPass
                                                  : engine::Verification::FirstAndLast;
}

std::string examplePipeline(const std::filesystem::path& file) {
  constexpr std::string_view kDirective = "// before:";
  constexpr std::string_view kArguments = "// arguments:";
  const Bytes content = readFile(file);
  std::string pipeline;
  std::string step = file.stem().string();
  for (const std::string_view line : linesOf(content.text())) {
    if (line.starts_with(kDirective)) pipeline += std::string(trimmed(line.substr(kDirective.size()))) + ',';
    if (line.starts_with(kArguments)) step += '(' + std::string(trimmed(line.substr(kArguments.size()))) + ')';
  }
  pipeline += step;
  passes::expandPipeline(pipeline);  // Throws for an unknown name.
  return pipeline;
}

void appendAgain(const engine::EditRequest& edit, engine::Timeline& timeline, const std::stop_token& stop) try {
  timeline.stages.push_back(engine::applyEdit(timeline.source(), edit, false, stop).stage);
  ++timeline.edits;
} catch (const Error&) {
  rethrowWithContext(fmt::format("edit {} does not fit the file as it is now; undo it and reload", timeline.edits + 1));
}

/// The choices that name nothing in a model, and so hold for the next.
Settings forAnotherModel(const Settings& settings) {
  Settings kept{.options = {.backend = settings.options.backend, .lowering = settings.options.lowering}};
  clearOverrides(kept);
  return kept;
}

}  // namespace

Document::Document(QObject* parent) : QObject(parent) {
  views::installPictureDecoder();
  for (Job* job : {&pipelineJob_, &stepJob_, &profileJob_, &debugJob_, &saveJob_})
    connect(job, &Job::failed, this, &Document::failed);
  connect(&openJob_, &Job::failed, this, [this](const QString& message) {
    Q_EMIT failed(message.contains(opening_) ? message : "Cannot open " + opening_ + ": " + message);
  });
  connect(&pipelineJob_, &Job::failed, this, [this] { waiting_ = {}; });
  connect(&runJob_, &Job::failed, this, &Document::runFailed);
  connect(&editJob_, &Job::failed, this, &Document::editRefused);

  // A file is often written in several goes, or replaced, so wait until it has been quiet for a moment.
  settling_.setSingleShot(true);
  settling_.setInterval(kSettlingMilliseconds);
  connect(&settling_, &QTimer::timeout, this, &Document::reload);
  connect(&watcher_, &QFileSystemWatcher::fileChanged, this, [this] {
    if (timeline_ && timeline_->stages[0].model.info().fileBytes >= kHugeFileBytes && mappedFileChanged())
      forgetModel();
    settling_.start();
  });
  connect(&watcher_, &QFileSystemWatcher::directoryChanged, this, [this] {
    if (std::ranges::all_of(filesRead(), [](const QString& file) { return QFile::exists(file); })) settling_.start();
  });
}

void Document::open(const QString& file, const QString& member) {
  if (!mayLoseEdits([=, this] { open(file, member); })) return;
  load(QFileInfo(file).absoluteFilePath(), member, Opening::Model);
}

void Document::openExample(const QString& file) {
  if (mayLoseEdits([=, this] { openExample(file); })) load(QFileInfo(file).absoluteFilePath(), {}, Opening::Example);
}

void Document::reload() {
  if (file_.isEmpty()) return;
  watchFile();
  // What is being read may be older than the change, so ask again afterwards.
  if (openJob_.isBusy()) return settling_.start();
  // Both may yet change which edits are to be made again.
  if (editJob_.isBusy() || (saveJob_.isBusy() && !edits_.empty())) return settling_.start();
  load(file_, member_, Opening::Again);
}

void Document::watchFile() {
  if (const QStringList watched = watcher_.files() + watcher_.directories(); !watched.isEmpty())
    watcher_.removePaths(watched);
  if (file_.isEmpty()) return;
  // A converter may delete its output long before it writes it anew.
  for (const QString& file : filesRead()) {
    const QString path = QFile::exists(file) ? file : QFileInfo(file).path();
    if (QFile::exists(path)) watcher_.addPath(path);
  }
}

QStringList Document::filesRead() const {
  QStringList files{file_};
  for (const std::filesystem::path& stage : engine::filesOfSteps(pipeline_.toStdString()))
    files += QFile::decodeName(stage.c_str());
  return files;
}

void Document::load(const QString& file, const QString& member, Opening opening) {
  const bool isReload = opening == Opening::Again;
  opening_ = QFileInfo(file).fileName();
  editJob_.cancel();
  openJob_.start(
      [=, this, edits = isReload ? edits_ : std::vector<engine::EditRequest>()](const std::stop_token& stop) {
        auto timeline = std::make_shared<engine::Timeline>();
        LoadedFile loaded = loadFile(toPath(file), member.toStdString());
        timeline->stages.push_back({.model = std::move(loaded.model)});
        for (const engine::EditRequest& edit : edits) appendAgain(edit, *timeline, stop);
        QStringList members;
        for (const std::string& name : loaded.members) members += qt(name);
        const QString ownPipeline = opening == Opening::Example ? qt(examplePipeline(toPath(file))) : QString();
        return [=, this] {
          const engine::Moment step = isReload ? step_ : engine::Moment{};
          const bool keepsSelection = isReload && selection().module.value < timeline->stages[0].model.modules().size();
          const Location selected = keepsSelection ? selection() : Location{ModuleId{0}};
          isReload ? reset() : forgetModel();
          edits_ = edits;
          if (!isReload) undoneEdits_ = savedEdits_ = {};
          const bool isAnother = std::exchange(file_, file) != file;
          members_ = members;
          member_ = member.isEmpty() ? members.value(0) : member;
          history_ = {selected};
          step_ = step;
          timeline_ = timeline;
          if (!ownPipeline.isEmpty()) {
            pipeline_ = ownPipeline;
            pipelineWasChosen_ = false;
          } else if (!pipelineWasChosen_ && !isReload) {
            pipeline_ = timeline->stages[0].model.info().fileBytes < kHugeFileBytes ? "default" : "none";
          }
          snapshot_ = std::make_shared<engine::Snapshot>(engine::takeSnapshot(timeline_, {}));
          watchFile();
          Q_EMIT snapshotChanged();
          Q_EMIT runChanged();
          Q_EMIT fileChanged();
          if (isAnother) Q_EMIT anotherFileOpened();
          computeTimeline();  // Only now are the inputs that the user has chosen for this model.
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
  inputs_ = timelineSamples_ = lastRunInputs_ = nullptr;
  views::discard(std::exchange(sessions_, std::make_shared<engine::SessionCache>()));
  settings_.options.entry = ModuleId{0};
  settings_.options.inputShapes.clear();
  step_ = {};
  history_ = {{ModuleId{0}}};
  visit_ = 0;
}

void Document::forgetModel() {
  reset();
  settling_.stop();
  settings_ = forAnotherModel(settings_);
  // A command was typed for this model, and must not be given the next one unasked.
  pipeline_ = qt(engine::withoutOutsideSteps(pipeline_.toStdString()));
  if (pipeline_.isEmpty()) {
    pipeline_ = "default";
    pipelineWasChosen_ = false;
  }
  Q_EMIT snapshotChanged();
  Q_EMIT runChanged();
}

void Document::close() {
  closeUnlessKept([this] { close(); });
}

bool Document::closeUnlessKept(const std::function<void()>& retry) {
  if (!mayLoseEdits(retry)) return false;
  edits_ = undoneEdits_ = savedEdits_ = {};
  forgetModel();
  file_.clear();
  members_.clear();
  watchFile();
  Q_EMIT fileChanged();
  return true;
}

void Document::setPipeline(const QString& pipeline) {
  Q_EMIT pipelineRequested();
  try {
    passes::expandPipeline(pipeline.toStdString());
  } catch (const std::exception& error) {
    Q_EMIT failed(error.what());
    return;
  }
  pipelineWasChosen_ = true;
  if (std::exchange(pipeline_, pipeline) != pipeline) step_ = {edits_.size()};
  if (!timeline_) return;
  watchFile();
  computeTimeline();
}

void Document::showEndOf(const QString& pipeline) {
  setPipeline(pipeline);
  showEnd();
}

void Document::showEnd() {
  if (timeline_) withFreshTimeline([this] { goTo({SIZE_MAX}); });
}

void Document::computeTimeline() {
  timelineIsStale_ = true;
  debugJob_.cancel();
  try {
    inputsFor(runRequest());
  } catch (const InvalidInput&) {
    inputs_.reset();  // The user is told of that when they run the model.
  }
  passes::PipelineOptions options = settings_.options;
  timelineSamples_ = samples();
  if (timelineSamples_ && !options.samples) options.samples = timelineSamples_->asSamples();
  pipelineJob_.start([this, edited = timeline_, pipeline = withoutSkippedPasses(pipeline_.toStdString(), settings_),
                      options](const std::stop_token& stop) {
    views::giveWayToOtherThreads();
    const Model& model = edited->source();
    return [this, timeline = std::make_shared<const engine::Timeline>(engine::continuedBy(
                      *edited, engine::runPipeline(model, pipeline, options, verificationFor(model), stop)))] {
      adopt(timeline);
    };
  });
}

void Document::adopt(const std::shared_ptr<const engine::Timeline>& timeline) {
  if (hasOldSamples(*timeline)) return computeTimeline();
  const std::shared_ptr<const engine::Timeline> old = std::exchange(timeline_, timeline);
  timelineIsStale_ = false;
  const auto corresponding = [&](engine::Moment moment) {
    return moment.stage <= timeline->edits ? moment : correspondingMoment(*old, *timeline, moment);
  };
  if (settings_.base) settings_.base = clamped(*timeline, corresponding(*settings_.base));
  const engine::Stage& last = timeline->stages.back();
  const bool isNewFailure = !last.failure.empty() && last.failure != old->stages.back().failure;
  goTo(isNewFailure ? engine::Moment{SIZE_MAX} : corresponding(step_));
  if (timeline->stages.size() == 1 && hasErrors(last.diagnostics)) {
    Q_EMIT failed("This model has errors, so it is shown but not transformed or run.");
  } else if (!last.failure.empty()) {
    Q_EMIT failed(qt("The pipeline stopped at " + last.pass + ": " + last.failure));
  }
  if (waiting_) std::exchange(waiting_, {})();
}

void Document::goTo(engine::Moment step) {
  if (!timeline_) return;
  step_ = clamped(*timeline_, step);
  const auto base = settings_.base ? std::optional(clamped(*timeline_, *settings_.base)) : std::nullopt;
  stepJob_.start([this, timeline = timeline_, step = step_, base, shown = snapshot_,
                  selected = selection()](const std::stop_token&) {
    auto snapshot = std::make_shared<const engine::Snapshot>(engine::takeSnapshot(timeline, step, base, shown.get()));
    const Location successor =
        shown->timeline != timeline ? selected : engine::follow(*timeline, selected, shown->step, step);
    return [this, snapshot, selected, successor] {
      snapshot_ = snapshot;
      if (successor.entity && selection() == selected) history_[visit_] = successor;
      // An outside step may leave out subgraphs.
      for (Location& visit : history_) {
        if (visit.module.value >= snapshot->model.modules().size()) visit = {ModuleId{0}};
      }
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

std::pair<const Module*, InstrId> Document::selectedInstr() const {
  const InstrId instr = snapshot_ ? snapshot_->instrFor(selection()) : InstrId{};
  return {instr ? &snapshot_->model[selection().module] : nullptr, instr};
}

void Document::withFreshTimeline(const std::function<void()>& then) {
  if (!timelineIsStale_) return then();
  if (!pipelineJob_.isBusy()) computeTimeline();
  waiting_ = then;
}

void Document::cancel() {
  waiting_ = {};
  for (Job* job : {&openJob_, &pipelineJob_, &runJob_, &profileJob_, &debugJob_, &editJob_}) job->cancel();
}

}  // namespace passlens::app
