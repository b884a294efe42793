// Turns a picture file into the tensor that a model's input expects.
#pragma once

#include "core/formats/ModelNotes.h"
#include "engine/inputs/PictureDecoder.h"

namespace passlens::engine {

struct PictureAxes {
  std::int64_t height, width, channels;
  bool channelsFirst;
};

/// Nothing unless the shape is that of one picture.
std::optional<PictureAxes> pictureAxes(const Shape& shape);

/// Whether an input has the shape of one picture, channels first or last.
bool takesPicture(const TensorSpec& input);

/// The model's own, if its metadata has one. Otherwise pixels span the whole range of an 8-bit input and [-1, 1] of
/// any other.
Normalisation defaultNormalisation(const Model& model, ModuleId module, std::size_t inputIndex);

/// Without a shape, dynamic extents come from the picture. Throws InvalidInput if the file is no picture,
/// is damaged, or fits no such input.
Tensor pictureTensor(const Bytes& file, const Input& input, const std::optional<Shape>& shape,
                     const Normalisation& normalisation, Resizing resizing);

}  // namespace passlens::engine
