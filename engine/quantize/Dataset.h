// The user's inputs, divided into those to calibrate on and those to judge the result by.
#pragma once

#include "engine/inputs/InputFolder.h"
#include "passes/Samples.h"

namespace passlens::engine::quantize {

constexpr std::size_t kUsualMostInputs = 128;

struct DatasetRequest {
  /// For several signatures, its folder may have a folder for each, named by its key. Without any, the inputs are
  /// random.
  InputSets sets;
  ModuleId entry{0};
  std::vector<InputSource> sources;  ///< For the entry's inputs. The folder supplies those that are not given.
  std::size_t mostInputs = kUsualMostInputs;
  bool trustsRandom = false;                       ///< Whether random values may stand for real ones.
  std::map<ModuleId, InputSets> setsByEntry = {};  ///< In place of those folders.
};

struct Example {
  ModuleId entry;
  std::string name;
  std::function<std::vector<Tensor>()> load;
};

struct Dataset {
  std::vector<Example> calibration;
  std::vector<Example> heldBack;  ///< Every signature has some, if only random ones.
  bool carriesState = false;      ///< Each list is run in order, and every run finds the state that the last has left.
  /// Why ranges and weights must not be fitted to these inputs. Empty if they may be.
  std::string distrust;
  std::vector<std::string> notes;
};

/// Throws InvalidInput if there are too few inputs.
Dataset gatherDataset(const Model& model, const DatasetRequest& request);

}  // namespace passlens::engine::quantize
