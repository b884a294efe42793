// Stages that something else made: a file, or the output of a command. Each is a pass with a single rewrite.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace passlens::engine {

/// Adds a pass that puts this file in place of the model, and gives its id, which is made from the file's name.
std::string addFileStep(const std::filesystem::path& file, const std::string& member = {});

/// Adds a pass from `COMMAND` or `NAME=COMMAND`, and gives its id. Each run saves the stage as {in}, runs the command
/// and reads {out}; {in.circle} and the like choose the format. Only text that the user typed may come here. Throws
/// InvalidInput if a placeholder is missing or the name is taken.
std::string addCommandStep(std::string_view definition);

bool isOutsideStep(std::string_view id);

/// The files that the file steps of a pipeline read.
std::vector<std::filesystem::path> filesOfSteps(std::string_view pipeline);

/// The pipeline, followed by those of the steps that it does not name.
std::string withSteps(std::string_view pipeline, const std::vector<std::string>& steps);
std::string withoutOutsideSteps(std::string_view pipeline);

}  // namespace passlens::engine
