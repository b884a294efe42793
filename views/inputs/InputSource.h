// Where a run's inputs come from, for the Run panel and for batch mode alike.
#pragma once

#include <filesystem>

#include "core/formats/ModelNotes.h"

namespace passlens::views {

struct InputSource {
  std::filesystem::path file;  ///< A .npy file or a picture, recognised by content. Empty: seeded random values.
  std::optional<Shape> shape;  ///< For random values and pictures, in place of the input's nominal shape.
  std::optional<Normalisation> normalisation;  ///< For pictures, in place of defaultNormalisation().
  std::uint64_t seed = 0;
};

/// Whether an input has the shape of one picture, channels first or last.
bool takesPicture(const TensorSpec& input);

/// The model's own, if its metadata has one. Otherwise pixels span the whole range of an 8-bit input and [-1, 1] of
/// any other.
Normalisation defaultNormalisation(const Model& model, ModuleId module, std::size_t inputIndex);

/// The tensor for one input of a module. Throws InvalidInput, naming the expected and the found shape and type.
Tensor loadInput(const Model& model, ModuleId module, std::size_t inputIndex, const InputSource& source);

}  // namespace passlens::views
