// Qt's decoding and scaling of pictures, for the engine's inputs and for their previews.
#pragma once

#include <QImage>

#include "engine/inputs/InputSource.h"

namespace passlens::views {

/// Lets the engine read pictures. Calling it again does no harm.
void installPictureDecoder();

/// The first input that came from a picture, cropped or padded as it was, and made small. Null if there is none.
QImage thumbnailOf(std::span<const engine::InputSource> sources, std::span<const Tensor> inputs);

}  // namespace passlens::views
