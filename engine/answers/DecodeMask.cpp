#include "engine/answers/Decoders.h"

namespace passlens::engine {

Findings decodeMask(const ModelOutputs& outputs, const Meaning& meaning) {
  const OutputTable pixels = outputs.pixelsOf(meaning.output, meaning.channelsFirst);
  const PictureAxes axes = mapAxes(outputs.shape(meaning.output), meaning.channelsFirst);
  const OutputHead head = outputs.head(meaning.output);
  const bool hasScores = axes.channels > 1;
  const bool hasClasses = !hasScores && (outputs.holdsWholeNumbers(meaning.output) || head.kind == OpKind::ArgMax);
  // One channel of real numbers is the probability of the second of two classes.
  Findings findings{.mask = Mask{axes.width, axes.height},
                    .classCount = hasScores    ? std::optional(axes.channels)
                                  : hasClasses ? head.classes
                                               : std::optional<std::int64_t>(2)};
  const std::int64_t background = backgroundAmong(findings.classCount.value_or(0), meaning);
  for (std::int64_t pixel = 0; pixel < pixels.rows(); ++pixel) {
    const std::int64_t index = hasScores    ? pixels.best(pixel, 0, axes.channels, Meaning::Squashing::None).index
                               : hasClasses ? classNumber(pixels.at(pixel, 0)).value_or(Mask::kNothing)
                                            : squashed(pixels.at(pixel, 0), meaning.squashing) >= meaning.threshold;
    findings.mask->classes.push_back(index == background ? Mask::kNothing : static_cast<std::int32_t>(index));
  }
  return findings;
}

}  // namespace passlens::engine
