#include "views/graph/ColourBox.h"

#include <algorithm>

#include "engine/inspect/Activations.h"

namespace passlens::views {
namespace {

constexpr std::array kMeasureTitles{"Category", "MACs", "Bytes", "Time", "Range", "Error", "Precision"};
constexpr int kMeasures = kMeasureTitles.size();

Amounts amountsFrom(const engine::RunRecord& run, Measure measure, const Scene& scene, const Model& opened,
                    const std::stop_token& stop) {
  if (!scene.cards.empty() && (measure == Measure::Range || measure == Measure::Error)) {
    return engine::measureActivations(scene.model, scene.module, measure == Measure::Error ? &opened : nullptr, run,
                                      stop);
  }
  Amounts times;
  for (const engine::InstrProfile& entry : run.result.profile) times[entry.instr] += entry.milliseconds;
  return times;
}

}  // namespace

ColourBox::ColourBox(Canvas& canvas) : canvas_(canvas) {
  for (const char* title : kMeasureTitles) addItem(title);
  setObjectName("colours");
  setSizeAdjustPolicy(AdjustToContents);
  setToolTip(
      "What the colours show. Time, range and error need a run.\nError is the distance from the model as opened, on "
      "the reference back end.");
  connect(this, &QComboBox::currentIndexChanged, this, &ColourBox::recolour);
  connect(&job_, &Job::failed, this, &ColourBox::failed);
}

void ColourBox::refresh(const Model& opened) {
  opened_ = opened;
  recolour();
}

void ColourBox::setRun(std::shared_ptr<const engine::RunRecord> run) {
  if (run != run_) measured_.clear();
  run_ = std::move(run);
  recolour();
}

std::shared_ptr<const Amounts> ColourBox::known(Measure measure, const Model& stage, ModuleId module) const {
  const auto found = measured_.find(measure);
  const bool fits = found != measured_.end() && found->second.module == module && found->second.stage.isCopyOf(stage);
  return fits ? found->second.amounts : nullptr;
}

std::shared_ptr<const Amounts> ColourBox::errorsOf(const Model& stage, ModuleId module) const {
  return known(Measure::Error, stage, module);
}

void ColourBox::setOutside(OutsideColours colours) {
  const auto place =
      static_cast<int>(std::ranges::find(outside_, colours.title, &OutsideColours::title) - outside_.begin());
  if (place == outside_.size()) {
    outside_.emplace_back();
    addItem(qt(colours.title));
  }
  outside_[place] = std::make_shared<const OutsideColours>(std::move(colours));
  if (currentIndex() == kMeasures + place) recolour();
  setCurrentIndex(kMeasures + place);
}

void ColourBox::clearOutside() {
  if (currentIndex() >= kMeasures) setCurrentIndex(0);
  while (count() > kMeasures) removeItem(kMeasures);
  outside_.clear();
}

void ColourBox::stopMeasuring() {
  if (isMeasuring()) setCurrentIndex(0);
}

void ColourBox::recolour() {
  canvas_.setHeat({});
  if (!canvas_.scene() || currentIndex() == 0) return job_.cancel();
  const auto outside = currentIndex() >= kMeasures ? outside_[currentIndex() - kMeasures] : nullptr;
  const auto measure = static_cast<Measure>(currentIndex());
  job_.start([this, scene = canvas_.scene(), measure, outside, run = run_, opened = opened_,
              kept = known(measure, canvas_.scene()->model, canvas_.scene()->module)](const std::stop_token& stop) {
    const bool measuresAnew = run && !kept && !outside && measure != Measure::Precision;
    const auto amounts = kept ? kept
                              : std::make_shared<const Amounts>(
                                    measuresAnew ? amountsFrom(*run, measure, *scene, opened, stop) : Amounts());
    Heat heat = outside ? measureCards(*scene, *outside) : measureCards(*scene, measure, *amounts);
    return [this, scene, measure, amounts, measuresAnew, heat = std::move(heat)] {
      canvas_.setHeat(heat);
      if (!measuresAnew) return;
      measured_[measure] = {scene->model, scene->module, amounts};
      if (measure == Measure::Error) Q_EMIT errorsMeasured();
    };
  });
}

}  // namespace passlens::views
