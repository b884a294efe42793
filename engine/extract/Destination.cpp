#include "engine/extract/Destination.h"

#include <algorithm>

#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/extract/TensorFolder.h"
#include "engine/outside/CommandWords.h"
#include "passes/saving/SaveStage.h"

namespace passlens::engine {
namespace {

namespace fs = std::filesystem;

bool isThere(const fs::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

/// A source may be a folder, whose models are its files.
bool belongsTo(const fs::path& file, const fs::path& source) {
  std::error_code error;
  for (fs::path at = canonical(file, error); !error && at.has_relative_path(); at = at.parent_path()) {
    if (std::error_code ignored; equivalent(at, source, ignored)) return true;
  }
  return false;
}

std::vector<fs::path> oldData(const fs::path& folder) {
  std::vector<fs::path> files = tensorFiles(folder, Side::Input);
  std::ranges::move(tensorFiles(folder, Side::Output), std::back_inserter(files));
  if (isThere(folder / kReproductionScript)) files.push_back(folder / kReproductionScript);
  return files;
}

}  // namespace

fs::path dataFolderFor(const fs::path& model) { return fs::path(model).replace_extension() += "_data"; }

std::vector<fs::path> filesInTheWay(const Destination& destination) {
  std::vector<fs::path> files = oldData(destination.data);
  if (isThere(destination.model)) files.insert(files.begin(), destination.model);
  return files;
}

void checkDestination(const Destination& destination) {
  const auto& [model, data, source, replaces] = destination;
  const std::string name = printable(model.string());
  require(model.extension() == ".tflite" || model.extension() == ".circle" || model.extension() == ".coco",
          "cannot save {}: the name must end in .tflite, .circle or .coco", name);
  std::error_code ignored;
  require(is_directory(absolute(model).parent_path(), ignored), "cannot save {}: there is no such folder", name);
  require(!belongsTo(model, source), "{} is the source model, which is never replaced; choose another name", name);
  require(!isThere(data) || is_directory(data, ignored), "{} is a file, not a folder", printable(data.string()));
  if (const std::vector<fs::path> files = filesInTheWay(destination); !replaces && !files.empty())
    invalid("{} exists; choose another name, or give --force to replace it", printable(files.front().string()));
}

std::vector<std::string> saveExcerpt(const Excerpt& excerpt, const Destination& destination) {
  checkDestination(destination);
  std::vector<std::string> notices = passes::saveStage(excerpt.model, destination.model);
  writeTensors(destination.data, Side::Input, excerpt.inputs);
  writeTensors(destination.data, Side::Output, excerpt.outputs);
  remove(destination.data / kReproductionScript);
  return notices;
}

void writeScript(std::span<const std::string> command, const Destination& destination, bool needsThisFolder) {
  const auto quoted = [](const fs::path& path) { return commandText(std::array{path.string()}); };
  const fs::path model =
      relative(absolute(destination.model).parent_path(), destination.data) / destination.model.filename();
  std::string script = "#!/bin/sh\n# Shows the failure that the model was reduced for.\n";
  script += fmt::format("data=$(cd \"$(dirname \"$0\")\" && pwd -P)\nmodel=$data/{}\n", quoted(model));
  if (needsThisFolder) script += fmt::format("cd {} || exit\n", quoted(fs::current_path()));
  script += "exec";
  // No argument can hold a NUL, so one can mark where a variable goes.
  for (const std::string& word : withFiles(command, std::string("\0model\0", 7), std::string("\0data\0", 6))) {
    script += word.empty() ? " ''" : " ";
    bool isVariable = false;
    for (std::size_t at = 0, end = 0; at < word.size(); at = end + 1, isVariable = !isVariable) {
      end = std::min(word.find('\0', at), word.size());
      if (end > at)
        script += isVariable ? "\"${" + word.substr(at, end - at) + "}\"" : quoted(word.substr(at, end - at));
    }
  }
  const fs::path file = destination.data / kReproductionScript;
  writeFile(file, script + "\n");
  permissions(file, fs::perms::owner_exec, fs::perm_options::add);
}

}  // namespace passlens::engine
