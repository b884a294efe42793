#include "engine/check/ModelList.h"

#include <algorithm>
#include <map>

#include "core/support/Bytes.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::engine::check {
namespace {

namespace fs = std::filesystem;

bool isNamedAsModel(const fs::path& file) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return extension == ".tflite" || extension == ".circle" || extension == ".coco";
}

std::vector<fs::path> modelsBelow(const fs::path& folder) try {
  std::vector<fs::path> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != end(entry); ++entry) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (isNamedAsModel(entry->path()) && !entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
  }
  return files;
} catch (const fs::filesystem_error& error) {
  invalid("cannot read all of {}: {}", printable(folder.string()), error.code().message());
}

fs::path commonAncestor(const fs::path& a, const fs::path& b) {
  fs::path common;
  for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end() && *i == *j; ++i, ++j) common /= *i;
  return common;
}

}  // namespace

std::vector<ListedModel> listModels(std::span<const fs::path> paths, const fs::path& base) {
  require(!paths.empty(), "name the models or folders to check, here or under \"models\" in the rules");
  std::map<std::string, fs::path> byName;
  fs::path root;
  for (const fs::path& given : paths) {
    std::error_code ignored;
    require(exists(symlink_status(given, ignored)), "there is no file or folder {}", printable(given.string()));
    const bool isFolder = is_directory(given, ignored);
    // A link to a model keeps its own name, as data stores name their files by hash.
    const fs::path folder = canonical(isFolder ? given : absolute(given).parent_path());
    const std::vector<fs::path> files = isFolder ? modelsBelow(folder) : std::vector{folder / given.filename()};
    require(!files.empty(), "there is no .tflite, .circle or .coco file in {}", printable(given.string()));
    for (const fs::path& file : files) byName.emplace(file.lexically_relative(base), file);
    root = root.empty() ? folder : commonAncestor(root, folder);
  }
  std::vector<ListedModel> models;
  models.reserve(byName.size());
  for (const auto& [name, file] : byName)
    models.push_back({file, name, Bytes::copyOf(file.lexically_relative(root).string()).hash()});
  return models;
}

Shard parseShard(std::string_view text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  const Shard shard{wholeNumber<std::uint64_t>(text.substr(0, slash)).value_or(0),
                    wholeNumber<std::uint64_t>(text.substr(std::min(slash + 1, text.size()))).value_or(0)};
  if (shard.index < 1 || shard.index > shard.count)
    invalid("{} is no shard; write I/N with I from 1 to N, such as 2/8", quote(text));
  return shard;
}

fs::path descendingPart(const std::string& name) {
  fs::path rest;
  for (const fs::path& step : fs::path(name).relative_path()) {
    if (step != "..") rest /= step;
  }
  return rest;
}

}  // namespace passlens::engine::check
