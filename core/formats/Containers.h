// Files and folders that hold models: .task and other zips, .litertlm, and nnpackage. CArrays.h adds C sources.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens {

struct ContainedModel {
  std::string name;
  std::function<Bytes()> read;
  std::string alias;  ///< A second name that picks it, if it has one.
  Bytes weights;      ///< Holds its external buffers, if the container has them.
};

/// The default comes first. Empty if the bytes are no container; throws InvalidInput for one without a model.
std::vector<ContainedModel> modelsInFile(const Bytes& file);

/// Throws InvalidInput unless the folder is an nnpackage.
std::vector<ContainedModel> modelsInFolder(const std::filesystem::path& folder);

}  // namespace passlens
