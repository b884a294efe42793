#include "engine/check/Cases.h"

#include <algorithm>
#include <set>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/extract/TensorFolder.h"
#include "engine/timeline/Timeline.h"

namespace passlens::engine::check {
namespace {

namespace fs = std::filesystem;

/// Each call is a folder that users commit.
constexpr std::size_t kMostRecordedDraws = 8;

bool holdsTensors(const fs::path& folder) {
  return !tensorFiles(folder, Side::Input).empty() || !tensorFiles(folder, Side::Output).empty();
}

/// In the order of their names.
std::vector<fs::path> tensorFoldersIn(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::erase_if(entries, [](const fs::path& entry) { return !holdsTensors(entry); });
  std::ranges::sort(entries);
  return entries;
}

/// "_decode": what follows the number in the name of a call's folder. The case's own signature needs none.
std::string suffixOf(const Model& model, ModuleId entry, ModuleId own) {
  if (entry == own) return "";
  constexpr std::size_t kLongest = 200;
  std::string key = printable(signatureOf(model, entry)).substr(0, kLongest);
  std::ranges::replace(key, '/', '_');
  return "_" + key;
}

class CaseMaker {
public:
  CaseMaker(const Model& model, const Rules& rules, const InputFiles& files)
      : model_(model), rules_(rules), files_(files), entry_(entryOf(model, rules.signature)) {
    listed_.resize(model[entry_].inputs().size());
    // The arrays of a .npz file go to the inputs that they name; any other file goes by its place in the list.
    for (std::size_t place = 0; place < rules.inputs.size(); ++place) {
      const fs::path& file = rules.inputs[place];
      std::set<std::size_t> positions = files.inputsNamedIn(model, entry_, file);
      require(!positions.empty() || place < listed_.size(), "the rules give {} inputs, but the model has {}",
              rules.inputs.size(), listed_.size());
      if (positions.empty() || positions.contains(place)) listed_[place] = file;
      for (const std::size_t position : positions)
        listed_[position] = listed_[position].empty() ? file : listed_[position];
    }
  }

  Case make(const fs::path& folder, std::string title) const {
    Scope scope{.entry = entry_, .coversEverySignature = rules_.signature.empty(), .stateSteps = rules_.stateSteps};
    for (std::size_t i = 0; i < listed_.size(); ++i)
      scope.isGiven.push_back(!fileFor(entry_, i, folder, folder).empty());
    // What was recorded stays enough, even if a later model would afford more draws.
    if (!folder.empty()) scope.mostDraws = tensorFiles(folder, Side::Output).empty() ? kMostRecordedDraws : 1;

    Case one{std::move(title), {scope}};
    add(one, entry_, folder);
    addRecordedCalls(one);
    std::map<ModuleId, std::size_t> wanted;
    for (const Call& call : planCalls(model_, scope)) {
      if (wanted[call.entry]++ < std::ranges::count(one.plan.calls, call.entry, &Call::entry)) continue;
      const std::string name = fmt::format("{:04}{}", nextNumber(one), suffixOf(model_, call.entry, entry_));
      add(one, call.entry, folder.empty() ? folder : folder / "calls" / name);
    }
    one.plan.load = loaderOf(one);
    return one;
  }

private:
  void add(Case& one, ModuleId entry, const fs::path& folder) const {
    std::vector<Call>& calls = one.plan.calls;
    const std::size_t earlier = std::ranges::count(calls, entry, &Call::entry);
    calls.push_back({entry, 0, {0, earlier}, calls.empty(), keepsState(model_, entry) ? earlier : 0});
    one.folders.push_back(folder);
  }

  static std::size_t nextNumber(const Case& one) {
    const std::string last = one.folders.size() > 1 ? one.folders.back().filename() : "";
    return wholeNumber<std::size_t>(last.substr(0, last.find('_'))).value_or(one.folders.size()) + 1;
  }

  void addRecordedCalls(Case& one) const {
    if (one.folders.front().empty()) return;
    const std::vector<ModuleId> entries = entriesOf(model_);
    for (const fs::path& folder : tensorFoldersIn(one.folders.front() / "calls")) {
      const std::string name = folder.filename();
      const std::string suffix = name.substr(std::min(name.find('_'), name.size()));
      const auto entry =
          std::ranges::find(entries, suffix, [&](ModuleId each) { return suffixOf(model_, each, entry_); });
      if (entry == entries.end()) {
        if (!tensorFiles(folder, Side::Output).empty()) one.strays.push_back(folder);
      } else if (*entry == entry_ || one.plan.scope.coversEverySignature) {
        add(one, *entry, folder);
      }
    }
  }

  /// Empty for a random input. A later call of the entry has the inputs of the first, unless it has its own.
  fs::path fileFor(ModuleId entry, std::size_t position, const fs::path& own, const fs::path& first) const {
    for (const fs::path& folder : {own, entry == entry_ ? first : fs::path()}) {
      if (fs::path file = tensorFile(folder, Side::Input, position); !folder.empty() && exists(file)) return file;
    }
    return entry == entry_ ? listed_[position] : fs::path();
  }

  /// The files are chosen now, since recording adds to them.
  std::function<InputSet(const Call&)> loaderOf(const Case& one) const {
    std::map<std::pair<ModuleId, std::uint64_t>, std::vector<fs::path>> chosen;
    for (std::size_t index = 0; index < one.plan.calls.size(); ++index) {
      const Call& call = one.plan.calls[index];
      std::vector<fs::path>& paths = chosen[{call.entry, call.draw.number}];
      while (paths.size() < model_[call.entry].inputs().size())
        paths.push_back(fileFor(call.entry, paths.size(), one.folders[index], one.folders.front()));
    }
    return [&model = model_, read = files_.read, chosen](const Call& call) {
      InputSet set;
      for (const fs::path& file : chosen.at({call.entry, call.draw.number})) {
        const InputId input = model[call.entry].inputs()[set.tensors.size()];
        set.tensors.push_back(
            file.empty() ? randomInput(model, call.entry, input, model[call.entry][input].nominalShape(), call.draw)
                         : read(model, call.entry, set.tensors.size(), file));
      }
      return set;
    };
  }

  const Model& model_;
  const Rules& rules_;
  const InputFiles& files_;
  ModuleId entry_;
  std::vector<fs::path> listed_;  ///< The rules' file for each input of the entry.
};

passes::PipelineOptions pipelineOptionsOf(const Case& one) {
  return pipelineOptionsFor(one.side.run, one.plan.load(one.plan.calls.front()).tensors);
}

}  // namespace

ModuleId entryOf(const Model& model, const std::string& signature) {
  if (signature.empty()) return {0};
  const auto found = std::ranges::find(model.info().signatures, signature, &Signature::key);
  require(found != model.info().signatures.end(), "there is no signature {}", quote(signature));
  return found->module;
}

std::vector<Case> casesOf(const Model& model, const std::string& name, const Rules& rules, const InputFiles& files) {
  const CaseMaker maker(model, rules, files);
  const fs::path folder = rules.golden.folder.empty() ? fs::path() : rules.golden.folder / descendingPart(name);
  const std::vector<fs::path> named = tensorFoldersIn(folder);
  std::vector<Case> cases;
  if (holdsTensors(folder) || named.empty()) cases.push_back(maker.make(folder, ""));
  for (const fs::path& each : named) cases.push_back(maker.make(each, printable(each.filename().string()) + ": "));

  std::map<std::map<std::size_t, Shape>, Model> stages;
  for (Case& one : cases) {
    one.side.run = {.backend = rules.backend, .entry = one.plan.scope.entry};
    const auto [stage, isNew] = stages.try_emplace(pipelineOptionsOf(one).inputShapes);
    one.side.model = isNew ? stage->second = stageFor(model, rules.pipeline, one) : stage->second;
  }
  return cases;
}

Model stageFor(const Model& model, const std::string& pipeline, const Case& one) {
  return runPipeline(model, pipeline, pipelineOptionsOf(one)).result();
}

}  // namespace passlens::engine::check
