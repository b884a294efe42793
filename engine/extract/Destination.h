// Where an excerpt is saved: a model, and a folder with input_N.npy and output_N.npy.
#pragma once

#include <filesystem>

#include "engine/extract/Excerpt.h"

namespace passlens::engine {

constexpr std::string_view kReproductionScript = "reproduce.sh";

struct Destination {
  std::filesystem::path model;
  std::filesystem::path data;
  std::filesystem::path source;  ///< The model that was opened, which is never replaced.
  bool replaces = false;
};

/// "part_data" for "part.tflite".
std::filesystem::path dataFolderFor(const std::filesystem::path& model);

/// The files that saving there would replace or remove.
std::vector<std::filesystem::path> filesInTheWay(const Destination& destination);

/// Throws InvalidInput for a name of no known format, a missing folder, the source itself and, unless it replaces, any
/// file in the way.
void checkDestination(const Destination& destination);

/// Checks the destination too. Returns notices of what the format could not hold.
std::vector<std::string> saveExcerpt(const Excerpt& excerpt, const Destination& destination);

/// Saves a command with {model} and {data} in it. The script finds those from its own place, so all can be moved
/// together. With `needsThisFolder` it runs in the current folder, for a command that may hold relative paths.
void writeScript(std::span<const std::string> command, const Destination& destination, bool needsThisFolder);

}  // namespace passlens::engine
