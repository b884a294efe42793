// Where a run's inputs come from, for the Run panel and for batch mode alike.
#pragma once

#include <filesystem>
#include <set>

#include "engine/inputs/Calls.h"
#include "views/inputs/Pictures.h"

namespace passlens::views {

struct InputSource {
  /// A picture, .npy or .npz file, recognised by content, or raw values in a .bin or .raw file.
  std::filesystem::path file;
  std::optional<double> fill;  ///< Every element's real value. With neither this nor a file, they are random.
  std::optional<Shape> shape;  ///< In place of the input's nominal shape. An array has its own.
  std::optional<Normalisation> normalisation;  ///< For pictures, in place of defaultNormalisation().
  Resizing resizing = Resizing::Stretch;
  std::uint64_t seed = 0;
  std::uint64_t draw = 0;  ///< Which of the seed's random values.

  bool isGiven() const { return !file.empty() || fill; }
};

/// What a check covers by default, when the entry's inputs come from these sources.
engine::Scope scopeFor(ModuleId entry, std::span<const InputSource> sources);

/// The positions of the inputs that have this name in a signature, or else as their tensor's, or else as a position.
std::set<std::size_t> inputsNamed(const Model& model, ModuleId entry, std::string_view name);

/// The positions of the inputs after which the arrays of a .npz file are named; none for any other file.
std::set<std::size_t> inputsFilledBy(const Model& model, ModuleId entry, const std::filesystem::path& file);

/// The tensor for one input of a module. Throws InvalidInput, naming the expected and the found shape and type.
Tensor loadInput(const Model& model, ModuleId module, std::size_t inputIndex, const InputSource& source);

/// The picture that gave an input, cropped or padded as it was, in a square of this side. Null if it was no picture.
QImage previewOf(const InputSource& source, const Tensor& input, int side);

}  // namespace passlens::views
