// The document's inputs and runs. Running again repeats nothing but the inference, unless something has changed.
#include "app/window/document/Document.h"
#include "core/support/Error.h"
#include "engine/session/StageInterfaces.h"
#include "views/QtPaths.h"
#include "views/pictures/QtPictures.h"

namespace passlens::app {
namespace {

/// Naming a shape that the model fixes anyway changes no stage, but would have them all computed again.
void dropFixedShapes(const Module& entry, std::map<std::size_t, Shape>& shapes) {
  std::erase_if(shapes, [&](const auto& given) {
    const Input& input = entry[entry.inputs()[given.first]];
    return input.ranked && input.isStatic() && input.shape == given.second;
  });
}

}  // namespace

engine::RunRequest Document::runRequest() const {
  require(requestSource_ != nullptr, "no inputs have been chosen");
  return requestSource_();
}

engine::RunOptions Document::runOptions(const engine::RunRequest& request) const {
  engine::RunOptions options = request.options;
  options.backend = settings_.options.backend;
  options.lowering = settings_.options.lowering;
  return options;
}

Document::SharedInputs Document::inputsFor(const engine::RunRequest& request) {
  if (!inputs_ || !inputs_->areFor(request.options.entry, request.sources))
    inputs_ = std::make_shared<engine::LazyInputs>(timeline_->source(), request.options.entry, request.sources);
  return inputs_;
}

Document::SharedInputs Document::samples() const {
  return inputs_ && inputs_->areGiven() && inputs_->entry() == settings_.options.entry ? inputs_ : nullptr;
}

bool Document::hasOldSamples(const engine::Timeline& timeline) const {
  return !settings_.options.samples && timelineSamples_ != samples() &&
         std::ranges::any_of(timeline.stages, &engine::Stage::usedSamples);
}

void Document::withInputs(views::Job& job, const engine::RunRequest& request,
                          const std::function<void(const SharedInputs&)>& then) {
  if (!timeline_) return;
  job.start([this, request, then, inputs = inputsFor(request)](const std::stop_token&) {
    return [this, request, then, inputs, tensors = inputs->tensors()] {
      passes::PipelineOptions wanted = engine::pipelineOptionsFor(runOptions(request), tensors);
      dropFixedShapes(timeline_->source()[wanted.entry], wanted.inputShapes);
      wanted.disabledRewrites = settings_.options.disabledRewrites;
      if (std::exchange(settings_.options, wanted) != wanted || hasOldSamples(*timeline_)) computeTimeline();
      then(inputs);
    };
  });
}

void Document::run() try {
  Q_EMIT runRequested();
  profileJob_.cancel();
  const engine::RunRequest request = runRequest();
  withInputs(runJob_, request, [this, request](const SharedInputs& inputs) {
    if (step_.stage <= timeline_->edits) return runWith(request, inputs);
    withFreshTimeline([this, request, inputs] { runWith(request, inputs); });
  });
} catch (const std::exception& error) {
  Q_EMIT runFailed(error.what());
}

void Document::runWith(engine::RunRequest request, const SharedInputs& inputs) {
  request.options = runOptions(request);
  const std::shared_ptr<const views::RunReport> onSameInputs = inputs == lastRunInputs_ ? lastRun_ : nullptr;
  runJob_.start([this, request, inputs = SharedInputs(inputs), onSameInputs, timeline = timeline_,
                 step = clamped(*timeline_, step_), shown = snapshot_, sessions = sessions_,
                 file = views::toPath(file_)](const std::stop_token& stop) mutable {
    // The cache would not know a stage that is replayed anew for the one that it ran before.
    const bool isShown = shown->timeline == timeline && shown->step == step;
    const engine::Snapshot stage{timeline, step, isShown ? shown->model : modelAt(*timeline, step)};
    if (step.stage < timeline->edits) {
      request = engine::requestBeforeEdits(request, timeline->source(), stage.model);
      inputs = std::make_shared<engine::LazyInputs>(stage.model, request.options.entry, request.sources);
    }
    const ModuleId entry = request.options.entry;
    const std::vector<Tensor>& given = inputs->tensors();
    const std::vector<Tensor> adapted =
        step.stage > timeline->edits ? engine::inputsForStage(timeline->source()[entry], stage.model[entry], given)
                                     : given;
    const auto report = std::make_shared<const views::RunReport>(
        views::RunReport{engine::recordRun(stage.model, file, request, adapted, sessions, stop),
                         step.stage ? "after " + stage.title() : stage.title(),
                         onSameInputs ? onSameInputs->picture : views::thumbnailOf(request.sources, given)});
    return [this, report, inputs] {
      lastRun_ = report;
      lastRunInputs_ = inputs;
      Q_EMIT runChanged();
      steadyProfile();
    };
  });
}

void Document::steadyProfile() {
  profileJob_.start([this, first = lastRun_](const std::stop_token& stop) {
    const auto steadied = std::make_shared<views::RunReport>(*first);
    engine::steadyProfileOf(*steadied, stop);
    return [this, first, steadied] {
      if (lastRun_ != first || steadied->profileRuns == 1) return;
      lastRun_ = steadied;
      Q_EMIT profileSteadied();
    };
  });
}

}  // namespace passlens::app
