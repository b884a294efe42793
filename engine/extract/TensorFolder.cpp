#include "engine/extract/TensorFolder.h"

#include <algorithm>
#include <set>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::engine {

namespace fs = std::filesystem;

fs::path tensorFile(const fs::path& folder, Side side, std::size_t position) {
  return folder / fmt::format("{}_{}.npy", side == Side::Input ? "input" : "output", position);
}

std::vector<fs::path> tensorFiles(const fs::path& folder, Side side) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    const std::string stem = file.stem();
    const auto position = wholeNumber<std::size_t>(std::string_view(stem).substr(stem.find('_') + 1));
    if (position && file == tensorFile(folder, side, *position)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

void writeTensors(const fs::path& folder, Side side, std::span<const Tensor> tensors) {
  std::error_code error;
  create_directories(folder, error);
  require(!error, "cannot create {}: {}", printable(folder.string()), error.message());
  std::set<fs::path> written;
  for (const Tensor& tensor : tensors)
    writeFile(*written.insert(tensorFile(folder, side, written.size())).first, writeNpy(tensor));
  for (const fs::path& file : tensorFiles(folder, side)) {
    if (!written.contains(file)) remove(file);
  }
}

}  // namespace passlens::engine
