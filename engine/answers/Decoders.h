// From numbers to findings, in the model's input. Each throws InvalidInput if the outputs do not fit the meaning.
#pragma once

#include <cmath>

#include "engine/answers/Findings.h"
#include "engine/answers/ModelOutputs.h"

namespace passlens::engine {

Findings decodeBoxes(const ModelOutputs& outputs, const Meaning& meaning);
Findings decodeMask(const ModelOutputs& outputs, const Meaning& meaning);
Findings decodeKeypoints(const ModelOutputs& outputs, const Meaning& meaning);
Findings decodeHeatmaps(const ModelOutputs& outputs, const Meaning& meaning);

/// Of the maps from which the masks of boxes are mixed. There are fewer of them than they have pixels on a side.
inline PictureAxes prototypeAxes(const ModelOutputs& outputs, std::size_t output) {
  const Shape& shape = outputs.shape(output);
  return mapAxes(shape, extentFromEnd(shape, 3) < extentFromEnd(shape, 1));
}

/// The place of the background among so many classes, or -1.
inline std::int64_t backgroundAmong(std::int64_t classes, const Meaning& meaning) {
  using enum Meaning::Background;
  return meaning.background == First ? 0 : meaning.background == Last ? classes - 1 : -1;
}

/// Nothing for a value that is negative, too large, or no number.
inline std::optional<std::int32_t> classNumber(double value) {
  return value >= 0 && value < INT32_MAX - 1 ? std::optional(static_cast<std::int32_t>(std::lround(value)))
                                             : std::nullopt;
}

}  // namespace passlens::engine
