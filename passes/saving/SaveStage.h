#pragma once

#include <filesystem>
#include <stop_token>

#include "core/ir/Model.h"

namespace passlens::passes {

struct PreparedStage {
  Model model;
  std::vector<std::string> notices;  ///< Of what changed.
};

/// Rewrites what the runtimes of a format could not run. Throws InvalidInput for a model with errors.
PreparedStage preparedForSaving(const Model& model, FileFormat format, const std::stop_token& stop = {});

/// As saveModel(), after that. Returns notices of what
/// changed. A save that is cancelled leaves the old file.
std::vector<std::string> saveStage(const Model& model, const std::filesystem::path& path,
                                   const std::stop_token& stop = {});

}  // namespace passlens::passes
