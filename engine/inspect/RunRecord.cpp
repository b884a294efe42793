#include "engine/inspect/RunRecord.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/LowerCase.h"
#include "core/support/Text.h"
#include "engine/inputs/Sounds.h"
#include "engine/sequence/Generator.h"
#include "engine/session/SteadyProfile.h"

namespace passlens::engine {
namespace {

namespace fs = std::filesystem;

/// The text files with "label" in their names, in the order of those names. Case does not count.
std::vector<fs::path> labelFilesIn(const fs::path& folder) {
  std::multimap<std::string, fs::path> byName;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = lowerCase(entry->path().filename().native());
    if (name.starts_with('.') || !name.ends_with(".txt") || name.find("label") == std::string::npos) continue;
    if (std::error_code ignored; entry->is_regular_file(ignored)) byName.emplace(name, entry->path());
  }
  std::vector<fs::path> files;
  for (const auto& [name, file] : byName) files.push_back(file);
  return files;
}

/// Those beside the model, and then those beside each input.
std::vector<LabelFile> labelsNearby(const fs::path& modelFile, const RunRequest& request) {
  std::vector<fs::path> files{modelFile};
  for (const InputSource& source : request.sources) files.push_back(source.file);
  std::vector<LabelFile> found;
  for (const fs::path& file : files) {
    if (file.empty()) continue;
    for (const fs::path& labels : labelFilesIn(file.has_parent_path() ? file.parent_path() : ".")) {
      try {
        found.push_back(readLabelFile(labels));
      } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): nobody asked for this file.
      }
    }
  }
  return found;
}

}  // namespace

RunOptions RunRecord::optionsToWatch() const {
  RunOptions options = request.options;
  options.profile = false;
  if (!options.keepState) options.repeat = 1;
  return options;
}

RunRecord recordRun(const Model& stage, const fs::path& modelFile, RunRequest request, std::vector<Tensor> inputs,
                    std::shared_ptr<SessionCache> sessions, const std::stop_token& stop) {
  const LabelChoice labels = request.labels.empty() ? LabelChoice{.nearby = labelsNearby(modelFile, request)}
                                                    : LabelChoice{.given = readLabelFile(request.labels)};
  RunRecord run{std::move(request), std::move(inputs), std::move(sessions)};
  RunOptions& options = run.request.options;
  if (!run.request.sequence.prompt.empty()) {
    options = optionsForGenerating(stage, options);
    Session session(stage, options);
    run.generation = generate(session, stage, run.request.sequence, &run.inputs, stop);
    run.request.sources.assign(run.inputs.size(), {});
    options.keepState = false;
  } else if (run.request.sequence.carries) {
    options.carry = options.keepState = true;
  }
  options.skipUnsupported = true;
  options.profile = true;
  run.result = run.sessions->run(stage, run.inputs, options, stop);
  for (const std::optional<Tensor>& output : run.result.outputs)
    run.rankings.push_back(output ? topClasses(stage, options.entry, run.rankings.size(), *output, labels) : Ranking());
  run.labelNotices = labelNotices(run.rankings, labels);
  run.inputNotices = soundNotices(stage, options.entry, run.request.sources, run.inputs);
  run.model = stage;
  run.labels = labels;
  return run;
}

void steadyProfileOf(RunRecord& run, const std::stop_token& stop) {
  const auto measure = [&](const RunOptions& own) { return run.sessions->run(run.model, run.inputs, own, stop); };
  run.profileRuns = steadyProfile(run.result, run.request.options, measure, kIncidentalProfileBudget);
}

}  // namespace passlens::engine
