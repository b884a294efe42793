// Finding the models to check, and sharing them out among machines.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace passlens::engine::check {

struct ListedModel {
  std::filesystem::path path;
  std::string name;       ///< Its path from the folder of the rules, however it was given.
  std::uint64_t lot = 0;  ///< Decides its shard. It depends on neither the machine nor the other models of a folder.
};

/// The files, and the .tflite, .circle and .coco files below the folders, each once and sorted by name. Hidden folders
/// and links to folders are not entered. Throws InvalidInput if a path does not exist, or yields no model.
std::vector<ListedModel> listModels(std::span<const std::filesystem::path> paths, const std::filesystem::path& base);

struct Shard {
  std::uint64_t index = 1;  ///< From 1.
  std::uint64_t count = 1;

  bool takes(const ListedModel& model) const { return model.lot % count == index - 1; }
};

/// From "2/8". Throws InvalidInput.
Shard parseShard(std::string_view text);

/// A model's name without the steps upwards that it may start with, so that it can stand below another folder.
std::filesystem::path descendingPart(const std::string& name);

}  // namespace passlens::engine::check
