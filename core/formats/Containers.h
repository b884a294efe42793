// Files and folders that hold models: .task and other zips, .litertlm, and nnpackage.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens {

struct ContainedModel {
  std::string name;
  std::function<Bytes()> read;
};

/// The default comes first. Empty if the bytes are no container; throws InvalidInput for one without a model.
std::vector<ContainedModel> modelsInFile(const Bytes& file);

/// Throws InvalidInput unless the folder is an nnpackage.
std::vector<ContainedModel> modelsInFolder(const std::filesystem::path& folder);

}  // namespace passlens
