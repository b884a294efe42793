// The anchors of the usual families of detectors. A file seldom has them, but the number of its boxes tells which fit.
#pragma once

#include "engine/answers/ModelOutputs.h"

namespace passlens::engine {

/// `family` is ssd, blaze or yolox. Nothing if none of its forms has that many anchors for such a picture.
std::optional<AnchorSet> usualAnchors(std::string_view family, const PictureAxes& picture, std::int64_t count);

/// `source` is a family, "metadata" or a .npy file. Throws InvalidInput unless it has that many.
AnchorSet anchorsFrom(const std::string& source, const ModelOutputs& outputs, std::int64_t count);

/// How many boxes for each cell of YOLO's usual grids make so many: 1, 3, or 0 if neither does.
int boxesPerYoloCell(const PictureAxes& picture, std::int64_t count);

}  // namespace passlens::engine
