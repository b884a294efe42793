#include "engine/edit/SavableStage.h"

#include <algorithm>

#include "core/formats/Exporter.h"
#include "core/support/Error.h"
#include "passes/lowering/LoweringPasses.h"
#include "passes/saving/SaveStage.h"
#include "passes/storage/StoragePasses.h"

namespace passlens::engine {
namespace {

bool isPartOfLowering(const Stage& stage) {
  const auto ran = [&](const auto pass) { return pass().id() == stage.pass; };
  return std::ranges::any_of(passes::kLoweringPasses, ran) || std::ranges::any_of(passes::kStoragePasses, ran);
}

bool canBeSaved(const Model& model, FileFormat format, const std::stop_token& stop) try {
  exportModel(passes::preparedForSaving(model, format, stop).model, format);
  return true;
} catch (const Error&) {
  throwIfStopped(stop);
  return false;
}

}  // namespace

std::optional<SavableStage> lastSavableStage(const Timeline& timeline, const Moment& moment,
                                             const std::filesystem::path& file, const std::stop_token& stop) {
  const std::span<const Stage> stages = std::span(timeline.stages).first(moment.stage + 1);
  std::size_t stage = std::ranges::find_if(stages, isPartOfLowering) - stages.begin();
  if (stage == stages.size() || file.extension() == ".coco") return std::nullopt;
  const FileFormat format = file.extension() == ".circle" ? FileFormat::Circle : FileFormat::Tflite;
  while (stage-- > 0) {
    if (isIdle(stages[stage]) || !canBeSaved(stages[stage].model, format, stop)) continue;
    return SavableStage{
        stage, fmt::format("this stage is lowered: it is a plan for PassLens to run, which a .{} file cannot hold. The "
                           "last stage before lowering that can be saved is {}",
                           nameOf(format),
                           stage == 0 ? "the model as opened" : "the one after " + momentText(timeline, {stage}))};
  }
  return std::nullopt;
}

}  // namespace passlens::engine
