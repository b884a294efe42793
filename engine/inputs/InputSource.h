// Where a run's inputs come from, for the Run panel and for batch mode alike.
#pragma once

#include <filesystem>
#include <set>

#include "engine/inputs/Calls.h"
#include "engine/inputs/Pictures.h"

namespace passlens::engine {

struct InputSource {
  /// A picture, .npy or .npz file, recognised by content, or raw values in a .bin or .raw file.
  std::filesystem::path file;
  std::optional<double> fill;  ///< Every element's real value. With neither this nor a file, they are random.
  std::optional<Shape> shape;  ///< In place of the input's nominal shape. An array has its own.
  std::optional<Normalisation> normalisation;  ///< For pictures, in place of defaultNormalisation().
  Resizing resizing = Resizing::Stretch;
  std::uint64_t seed = 0;
  std::uint64_t draw = 0;       ///< Which of the seed's random values.
  std::optional<Tensor> array;  ///< In place of a file: values that the calling program holds.

  bool isGiven() const { return !file.empty() || fill || array; }
  /// Raw values go by the file's name, since their first bytes may look like those of a picture.
  bool isRaw() const { return file.extension() == ".bin" || file.extension() == ".raw"; }
};

/// What a check covers by default, when the entry's inputs come from these sources.
Scope scopeFor(ModuleId entry, std::span<const InputSource> sources);

/// The positions of the inputs that have this name in a signature, or else as their tensor's, or else as a position.
std::set<std::size_t> inputsNamed(const Model& model, ModuleId entry, std::string_view name);

/// The positions of the inputs after which the arrays of a .npz file are named; none for any other file.
std::set<std::size_t> inputsFilledBy(const Model& model, ModuleId entry, const std::filesystem::path& file);

/// The only input that has this name. Throws InvalidInput, with the names that there are.
std::size_t soleInputNamed(const Model& model, ModuleId entry, std::string_view name);

/// The array in the input's type, with a batch axis if it lacks only that. It shares the array's memory if the types
/// agree. Throws InvalidInput, naming the expected and the found shape and type.
Tensor fittedToInput(Tensor array, const Input& input);

/// Whether the source is a picture for a float input, and neither the user nor the model says how to scale its pixels.
bool guessesNormalisation(const Model& model, ModuleId module, std::size_t inputIndex, const InputSource& source);

/// The tensor for one input of a module. Throws InvalidInput, naming the expected and the found shape and type.
Tensor loadInput(const Model& model, ModuleId module, std::size_t inputIndex, const InputSource& source);
/// The same for all its inputs, which have one source each.
std::vector<Tensor> loadInputs(const Model& model, ModuleId module, std::span<const InputSource> sources);

}  // namespace passlens::engine
