// A folder of many sets of inputs. Each picture, .npy, .npz, .bin or .raw file below it is a set, as is each folder
// that holds input_0.npy, input_1.npy, ...
#pragma once

#include "engine/inputs/InputSource.h"
#include "passes/Samples.h"

namespace passlens::engine {

/// Whether the folder holds just one set, for a model with so many inputs, as input_0.npy, input_1.npy, ...
bool holdsOneSet(const std::filesystem::path& folder, std::size_t inputCount);

/// In the order of their names. Throws InvalidInput if there is none.
std::vector<std::filesystem::path> listInputSets(const std::filesystem::path& folder, std::size_t inputCount);

/// The sources with the files of one set put in. A file goes to the inputs that it names, or else to the first that
/// is not given.
std::vector<InputSource> sourcesFor(const std::filesystem::path& set, const Model& model, ModuleId entry,
                                    std::vector<InputSource> sources);

/// The folder's sets as the samples of a pipeline. Each is read when a pass asks for it.
std::shared_ptr<const passes::SampleInputs> samplesIn(const std::filesystem::path& folder, const Model& model,
                                                      ModuleId entry, const std::vector<InputSource>& sources);

}  // namespace passlens::engine
