// The files that make a Program into something to build.
#pragma once

#include <filesystem>

#include "engine/emit/Program.h"

namespace passlens::engine::emitter {

struct ProjectFile {
  std::string path;  ///< Within the folder.
  std::string text;
};

/// A name for the namespace and the files, from that of the model's file.
std::string projectNameFor(const std::filesystem::path& modelFile);

/// Throws Unsupported if the program has refusals, and InvalidInput for a name that is no plain identifier.
std::vector<ProjectFile> projectFilesOf(const Program& program, const std::string& name);

/// Throws InvalidInput, before it writes anything, if that would replace a file which PassLens did not write.
void saveProject(std::span<const ProjectFile> files, const std::filesystem::path& folder);

}  // namespace passlens::engine::emitter
