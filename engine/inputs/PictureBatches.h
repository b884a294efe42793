// An input for several pictures gets the same picture for each, and the answer is that for the first.
#pragma once

#include "engine/inputs/Pictures.h"

namespace passlens::engine {

/// Of four axes, the first counts the pictures. This is the shape for one of them.
inline Shape oneOfBatch(Shape shape) {
  if (shape.size() == 4 && shape[0] > 1) shape[0] = 1;
  return shape;
}

/// Whether an input has the shape of one picture, or of a batch of them.
inline bool takesPictures(const TensorSpec& input) { return takesPicture({input.type, oneOfBatch(input.shape)}); }

/// What lies at index 0 of the first axis, which becomes 1. The elements must be whole bytes.
inline Tensor firstOfBatch(Tensor batch) {
  batch.data = batch.data.slice(0, batch.data.size() / batch.shape[0]);
  batch.shape[0] = 1;
  return batch;
}

}  // namespace passlens::engine
