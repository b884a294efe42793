#include "views/graph/ColourBox.h"

#include <algorithm>

#include "engine/inspect/Activations.h"

namespace passlens::views {
namespace {

constexpr std::array kMeasureTitles{"Category", "MACs", "Bytes", "Time", "Range", "Error"};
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
  run_ = std::move(run);
  recolour();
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
  job_.start([this, scene = canvas_.scene(), measure = static_cast<Measure>(currentIndex()), outside, run = run_,
              opened = opened_](const std::stop_token& stop) {
    Heat heat = outside
                    ? measureCards(*scene, *outside)
                    : measureCards(*scene, measure, run ? amountsFrom(*run, measure, *scene, opened, stop) : Amounts());
    return [this, heat = std::move(heat)] { canvas_.setHeat(heat); };
  });
}

}  // namespace passlens::views
