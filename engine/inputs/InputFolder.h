// Many sets of inputs, in a folder or in memory. Each picture, .npy, .npz, .bin or .raw file below the folder is a set,
// as is each folder that holds input_0.npy, input_1.npy, ...
#pragma once

#include <variant>

#include "engine/inputs/InputSource.h"
#include "passes/Samples.h"

namespace passlens::engine {

/// Files and arrays by the names of their inputs. One without a name is for the first input that is not given.
using NamedInputs = std::vector<std::pair<std::string, std::variant<std::filesystem::path, Tensor>>>;

struct InputSets {
  std::filesystem::path folder;
  std::vector<NamedInputs> held = {};  ///< In place of a folder.

  bool empty() const { return folder.empty() && held.empty(); }
};

struct ListedSet {
  std::string name;  ///< Empty for a folder that is one set itself.
  std::variant<std::filesystem::path, NamedInputs> inputs;
};

/// Whether the folder holds just one set, for a model with so many inputs, as input_0.npy, input_1.npy, ...
bool holdsOneSet(const std::filesystem::path& folder, std::size_t inputCount);

/// Files come in the order of their names. Throws InvalidInput for a folder without any.
std::vector<ListedSet> listInputSets(const InputSets& sets, std::size_t inputCount);

/// The sources with one set put in. A file goes to the inputs that it names, or else to the first that is not given.
std::vector<InputSource> sourcesFor(const ListedSet& set, const Model& model, ModuleId entry,
                                    std::vector<InputSource> sources);

/// The sets as the samples of a pipeline. Each is read when a pass asks for it.
std::shared_ptr<const passes::SampleInputs> samplesIn(const InputSets& sets, const Model& model, ModuleId entry,
                                                      const std::vector<InputSource>& sources);

}  // namespace passlens::engine
