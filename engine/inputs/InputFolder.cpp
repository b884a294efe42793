#include "engine/inputs/InputFolder.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/LowerCase.h"
#include "core/support/Text.h"

namespace passlens::engine {

namespace fs = std::filesystem;

namespace {

fs::path numberedInput(const fs::path& folder, std::size_t position) {
  return folder / fmt::format("input_{}.npy", position);
}

std::vector<fs::path> listFolder(const fs::path& folder, std::size_t inputCount) {
  // Common pictures are listed even without a decoder, so that they are refused and not silently left out.
  std::vector<std::string> suffixes{"npy", "npz", "bin", "raw", "wav", "flac", "png", "jpg", "jpeg", "bmp", "webp"};
  if (const PictureDecoder* decoder = pictureDecoder())
    std::ranges::copy(decoder->suffixes(), std::back_inserter(suffixes));
  if (holdsOneSet(folder, inputCount)) return {folder};
  std::vector<fs::path> sets;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (holdsOneSet(path, inputCount)) {
      entry.disable_recursion_pending();
      sets.push_back(path);
    } else if (std::error_code ignored;
               std::ranges::count(suffixes, lowerCase(path.extension().native()).erase(0, 1)) &&
               entry->is_regular_file(ignored)) {
      sets.push_back(path);
    }
  }
  require(!error, "cannot read {}: {}", printable(folder.string()), error.message());
  require(!sets.empty(), "{} holds no picture, sound, .npy, .npz, .bin or .raw file", printable(folder.string()));
  std::ranges::sort(sets);
  return sets;
}

InputSource& firstOpen(std::vector<InputSource>& sources, std::string_view wanting) {
  const auto open = std::ranges::find_if_not(sources, &InputSource::isGiven);
  require(open != sources.end(), "every input is given already, so none is left for {}", printable(wanting));
  return *open;
}

void putInFiles(const fs::path& set, const Model& model, ModuleId entry, std::vector<InputSource>& sources) {
  if (std::error_code ignored; fs::is_directory(set, ignored)) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i].isGiven() && fs::exists(numberedInput(set, i), ignored)) sources[i].file = numberedInput(set, i);
    }
  } else if (const std::set<std::size_t> named = inputsFilledBy(model, entry, set); !named.empty()) {
    for (const std::size_t position : named) sources[position].file = set;
  } else {
    firstOpen(sources, set.native()).file = set;
  }
}

void putInNamed(const NamedInputs& set, const Model& model, ModuleId entry, std::vector<InputSource>& sources) {
  for (const auto& [name, value] : set) {
    InputSource& source = name.empty() ? firstOpen(sources, "the array") : sources[soleInputNamed(model, entry, name)];
    require(!source.isGiven(), "the input {} is given twice", quote(name));
    if (const Tensor* array = std::get_if<Tensor>(&value)) {
      source.array = *array;
    } else {
      source.file = std::get<fs::path>(value);
    }
  }
}

}  // namespace

bool holdsOneSet(const fs::path& folder, std::size_t inputCount) {
  std::error_code ignored;
  bool hasInput = false;
  for (std::size_t i = 0; i < inputCount && !hasInput; ++i) hasInput = fs::exists(numberedInput(folder, i), ignored);
  return hasInput && !fs::exists(numberedInput(folder, inputCount), ignored);
}

std::vector<ListedSet> listInputSets(const InputSets& sets, std::size_t inputCount) {
  std::vector<ListedSet> listed;
  listed.reserve(sets.held.size());
  for (const NamedInputs& set : sets.held) listed.push_back({fmt::format("inputs[{}]", listed.size()), set});
  if (sets.folder.empty()) return listed;
  for (const fs::path& set : listFolder(sets.folder, inputCount))
    listed.push_back({set == sets.folder ? "" : set.lexically_relative(sets.folder), set});
  return listed;
}

std::vector<InputSource> sourcesFor(const ListedSet& set, const Model& model, ModuleId entry,
                                    std::vector<InputSource> sources) {
  if (const fs::path* path = std::get_if<fs::path>(&set.inputs)) {
    putInFiles(*path, model, entry, sources);
  } else {
    putInNamed(std::get<NamedInputs>(set.inputs), model, entry, sources);
  }
  return sources;
}

std::shared_ptr<const passes::SampleInputs> samplesIn(const InputSets& sets, const Model& model, ModuleId entry,
                                                      const std::vector<InputSource>& sources) {
  const std::vector<ListedSet> listed = listInputSets(sets, sources.size());
  return std::make_shared<passes::SampleInputs>(passes::SampleInputs{
      listed.size(),
      [=](std::size_t set) { return loadInputs(model, entry, sourcesFor(listed[set], model, entry, sources)); }});
}

}  // namespace passlens::engine
