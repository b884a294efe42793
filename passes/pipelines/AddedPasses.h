// Passes that join the registry while the program runs: those of plug-ins, and outside steps.
#pragma once

#include <filesystem>

#include "passes/Pass.h"

namespace passlens::passes {

/// Loads a library and adds its passes to the registry, for the life of the process. Gives their ids.
/// Throws InvalidInput if it is no plug-in of this version, or if an id is malformed or taken.
std::vector<std::string> loadPlugin(const std::filesystem::path& library);

inline constexpr std::string_view kPassIdLetters = "abcdefghijklmnopqrstuvwxyz0123456789-_";

/// Whether a pass or a pipeline has this name.
bool isTaken(std::string_view id);
/// Adds a pass to the registry. It must last as long as the process, and its id must be free.
void addPass(const Pass& pass);
/// Those that were added, by plug-ins or otherwise.
std::vector<const Pass*> pluginPasses();

}  // namespace passlens::passes
