#pragma once

#include <filesystem>

#include "core/ir/Model.h"

namespace passlens::passes {

/// As saveModel(), after rewriting what the runtimes of that format could not run. Returns notices of what was
/// dropped or spelt out.
std::vector<std::string> saveStage(const Model& model, const std::filesystem::path& path);

}  // namespace passlens::passes
