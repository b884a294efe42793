#pragma once

#include "engine/answers/Findings.h"
#include "engine/inputs/InputSource.h"

namespace passlens::engine {

/// The picture that a run was given, whole and in its own proportions.
struct Photograph {
  int width = 0, height = 0;            ///< Of the file.
  int shownWidth = 0, shownHeight = 0;  ///< Of the pixels here, which are few enough to draw quickly.
  std::vector<std::uint8_t> rgb;
  Box input;  ///< Where the model's input lies on it: inside if it was cropped, and beyond it if it was letterboxed.
};

/// From the first source that is a picture file. Failing that, it is the first input with the axes of one, with its
/// values spread from black to white. Nothing if there is no such input.
std::optional<Photograph> photographOf(std::span<const InputSource> sources, std::span<const Tensor> inputs);

}  // namespace passlens::engine
