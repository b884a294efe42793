#include "engine/quantize/Dataset.h"

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::engine::quantize {
namespace {

namespace fs = std::filesystem;

/// One in so many is held back, up to a limit, since each candidate is run on them all.
constexpr std::size_t kHeldBackEvery = 5;
constexpr std::size_t kMostHeldBack = 24;
constexpr std::size_t kRandomInputs = 20;
constexpr std::size_t kRandomInputsOfOthers = 2;

class DatasetGatherer {
public:
  DatasetGatherer(const Model& model, const DatasetRequest& request) : model_(model), request_(request) {}

  Dataset gather() && {
    std::error_code ignored;
    const fs::path& folder = request_.sets.folder;
    require(folder.empty() || fs::is_directory(folder, ignored), "there is no folder {}", printable(folder.string()));
    const std::vector<ModuleId> entries = entriesOf(model_);
    dataset_.carriesState = std::ranges::any_of(entries, [&](ModuleId entry) { return keepsState(model_, entry); });
    const auto hasOwnSets = [&](ModuleId entry) { return !ownSetsOf(entry).empty(); };
    const bool isDivided = std::ranges::any_of(entries, hasOwnSets);
    for (const ModuleId entry : entries) {
      if (isDivided ? hasOwnSets(entry) : entry == request_.entry && !request_.sets.empty()) {
        divide(examplesIn(isDivided ? ownSetsOf(entry) : request_.sets, entry));
      } else if (!isDivided && request_.sets.empty()) {
        divide(randomExamples(entry, kRandomInputs));
        distrust("there are no calibration inputs");
      } else {
        std::ranges::move(randomExamples(entry, kRandomInputsOfOthers), std::back_inserter(dataset_.heldBack));
        dataset_.notes.push_back(
            fmt::format("the signature {} has no inputs, so its activations stay float, and it is judged on random "
                        "ones; a folder of that name among the inputs would supply some",
                        quote(signatureOf(model_, entry))));
      }
    }
    return std::move(dataset_);
  }

private:
  void distrust(std::string reason) {
    if (!request_.trustsRandom && dataset_.distrust.empty()) dataset_.distrust = std::move(reason);
  }

  InputSets ownSetsOf(ModuleId entry) const {
    if (request_.setsByEntry.contains(entry)) return request_.setsByEntry.at(entry);
    const fs::path& folder = request_.sets.folder;
    const fs::path key = signatureOf(model_, entry);
    const bool isPlainName = !key.empty() && key == key.filename() && key != "." && key != "..";
    std::error_code ignored;
    if (entriesOf(model_).size() == 1 || !isPlainName || folder.empty() || !fs::is_directory(folder / key, ignored))
      return {};
    return {folder / key};
  }

  /// Another signature than the entry takes from it only how pictures are read.
  std::vector<InputSource> sourcesOf(ModuleId entry) const {
    const std::size_t count = model_[entry].inputs().size();
    if (entry == request_.entry && request_.sources.size() == count) return request_.sources;
    const InputSource like = request_.sources.empty() ? InputSource() : request_.sources.front();
    return {count, InputSource{.normalisation = like.normalisation, .resizing = like.resizing, .seed = like.seed}};
  }

  Example exampleOf(ModuleId entry, std::string name, std::vector<InputSource> sources, std::size_t draw) const {
    for (InputSource& source : sources) source.draw = draw;
    return {entry, std::move(name), [model = model_, entry, sources] { return loadInputs(model, entry, sources); }};
  }

  std::vector<Example> randomExamples(ModuleId entry, std::size_t count) const {
    std::vector<Example> examples;
    examples.reserve(count);
    for (std::size_t draw = 0; draw < count; ++draw)
      examples.push_back(exampleOf(entry, fmt::format("random input {}", draw + 1), sourcesOf(entry), draw));
    return examples;
  }

  void noteGuessedPixels(ModuleId entry, std::span<const InputSource> sources) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!guessesNormalisation(model_, entry, i, sources[i])) continue;
      dataset_.notes.push_back(fmt::format(
          "the ranges and the fidelity hold for pixels from -1 to 1 in {}; if your application scales them otherwise, "
          "give its mean and deviation",
          describe(model_[entry], model_[entry].inputs()[i])));
    }
  }

  std::vector<Example> examplesIn(const InputSets& given, ModuleId entry) {
    const Module& module = model_[entry];
    const std::vector<ListedSet> sets = listInputSets(given, module.inputs().size());
    require(sets.size() > 1, "{} holds one input, and it takes two: one to calibrate on and one to judge the result by",
            given.folder.empty() ? "the list" : printable(given.folder.string()));
    const std::size_t count = std::min(sets.size(), request_.mostInputs);
    if (count < sets.size()) {
      dataset_.notes.push_back(fmt::format("of the {} inputs, {} are used, {}", sets.size(), count,
                                           dataset_.carriesState ? "from the start" : "evenly spread"));
    }
    std::vector<Example> examples;
    for (std::size_t i = 0; i < count; ++i) {
      const ListedSet& set = sets[dataset_.carriesState ? i : i * sets.size() / count];
      const std::vector<InputSource> sources = sourcesFor(set, model_, entry, sourcesOf(entry));
      const std::string name = given.folder == request_.sets.folder || given.folder.empty()
                                   ? set.name
                                   : (given.folder.filename() / set.name).string();
      if (const auto missing = std::ranges::find_if_not(sources, &InputSource::isGiven); missing != sources.end()) {
        distrust(fmt::format("{} has no value for {}", printable(name),
                             describe(module, module.inputs()[missing - sources.begin()])));
      }
      if (i == 0) noteGuessedPixels(entry, sources);
      examples.push_back(exampleOf(entry, name, sources, i));
    }
    return examples;
  }

  /// Those of a model with state are a sequence, so its end is held back.
  void divide(std::vector<Example> examples) {
    const std::size_t count = examples.size();
    const std::size_t held = std::clamp<std::size_t>(count / kHeldBackEvery, 1, kMostHeldBack);
    for (std::size_t i = 0; i < count; ++i) {
      const bool isHeld = dataset_.carriesState ? i >= count - held : (i + 1) * held / count > i * held / count;
      (isHeld ? dataset_.heldBack : dataset_.calibration).push_back(std::move(examples[i]));
    }
  }

  const Model& model_;
  const DatasetRequest& request_;
  Dataset dataset_;
};

}  // namespace

Dataset gatherDataset(const Model& model, const DatasetRequest& request) {
  return DatasetGatherer(model, request).gather();
}

}  // namespace passlens::engine::quantize
