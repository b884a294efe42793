#include "app/window/workbench/LoweringOffer.h"

#include <QPushButton>

#include "views/Widgets.h"

namespace passlens::app {

bool isLowered(const Model& model) {
  return std::ranges::any_of(model.modules(), [](const Module& module) {
    return std::ranges::any_of(module.blocks(), [&](BlockId block) { return module[block].backend.has_value(); });
  });
}

LoweringOffer::LoweringOffer(Document& document, std::string_view pass, const QString& text,
                             std::function<bool()> isWanted)
    : document_(document), pass_(pass), isWanted_(std::move(isWanted)) {
  auto* label = new views::ElidedLabel;
  label->setText(text);
  auto* button = new QPushButton("Go to the lowered model");
  button->setObjectName("go-past-" + QString::fromStdString(std::string(pass)));
  connect(button, &QPushButton::clicked, this, &LoweringOffer::jump);
  views::lineUp(this, {label, button}, "step");
  hide();
  connect(&document, &Document::snapshotChanged, this, &LoweringOffer::refresh);
}

void LoweringOffer::refresh() {
  const engine::SharedSnapshot& snapshot = document_.snapshot();
  if (!snapshot || (isWanted_ && !isWanted_())) return hide();
  const auto done = std::span(snapshot->timeline->stages).first(snapshot->step.stage + 1);
  setHidden(std::ranges::count(done, pass_, &engine::Stage::pass) > 0 || isLowered(done.front().model));
}

void LoweringOffer::jump() const {
  const QString pipeline = document_.pipeline();
  const std::vector<std::string> steps = passes::expandPipeline(pipeline.toStdString());
  if (std::ranges::count(steps, pass_, passes::passIdOf) > 0) return document_.showEnd();
  document_.showEndOf(steps.empty() ? QString("lower") : pipeline + ",lower");
}

}  // namespace passlens::app
