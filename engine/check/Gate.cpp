#include "engine/check/Gate.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <future>
#include <map>
#include <mutex>

#include <nlohmann/json.hpp>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/Process.h"

namespace passlens::engine::check {
namespace {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// On a line of its own, whatever a driver may have printed.
void tellParent(const Json& json) {
  fmt::print("\n{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
  std::fflush(stdout);
}

std::optional<double> numberIn(const Json& json) {
  return json.is_number() ? std::optional<double>(json) : std::nullopt;
}

std::vector<Finding> findingsIn(const ProcessResult& process, const Rules& rules) {
  std::vector<Finding> findings;
  std::string started = "valid";
  for (const std::string_view line : linesOf(process.output)) {
    const Json json = Json::parse(line, nullptr, false);
    if (!json.is_object()) continue;
    if (json.contains("starts")) started = json.at("starts");
    if (!json.contains("check")) continue;
    findings.push_back({json.at("check"), json.at("outcome"), json.at("message"), numberIn(json.at("value")),
                        numberIn(json.at("limit"))});
  }
  if (process.succeeded() && !findings.empty()) return findings;
  // Its standard output is meant for this function, not for people.
  std::string message = "the check " + (trimmed(process.errors).empty() ? process.endText() : process.failureText());
  if (process.end == ProcessResult::End::TimedOut) message += fmt::format(" ({} s)", rules.timeoutSeconds);
  std::erase_if(findings, [&](const Finding& finding) { return finding.check == started; });
  findings.push_back({started, Outcome::Broken, message});
  return findings;
}

ModelResult checkInChild(const ListedModel& model, const RulesFile& file, const GateOptions& options,
                         const std::stop_token& stop) {
  std::vector<std::string> words{options.program, "--batch", "check", model.path, "--alone=" + model.name};
  if (!file.path.empty()) words.insert(words.end(), {"--rules", absolute(file.path)});
  if (options.recording != Recording::None) words.emplace_back("--record");
  if (options.recording == Recording::All) words.emplace_back("--force");
  if (options.allowsRunners) words.emplace_back("--allow-runners");
  if (!options.python.empty()) words.insert(words.end(), {"--python", options.python});

  const Rules rules = file.rulesFor(model.name);
  const Clock::time_point start = Clock::now();
  ModelResult result{model};
  try {
    result.findings = findingsIn(runProcess(words, rules.timeoutSeconds, stop), rules);
  } catch (const InvalidInput& error) {
    result.findings = {{"valid", Outcome::Broken, error.what()}};
  }
  result.seconds = secondsSince(start);
  return result;
}

/// A rules file may come from anyone, and a runner is any program.
void requireConfirmedRunners(const RulesFile& file, const GateOptions& options) {
  const std::set<std::string> commands = file.runnerCommands();
  if (commands.empty() || options.allowsRunners) return;
  invalid("the rules would run {}. If you trust that, add --allow-runners",
          join(commands, " and ", [](const std::string& command) { return quote(command); }));
}

/// Finds the mistakes that would otherwise show only as a gate that passes too easily.
std::vector<std::string> reviewRules(const RulesFile& file, std::span<const ListedModel> models,
                                     const GateOptions& options) {
  std::map<std::filesystem::path, std::string> goldenOwners;
  for (const ListedModel& model : models) {
    const std::filesystem::path folder = file.rulesFor(model.name).golden.folder;
    if (folder.empty()) continue;
    const auto [owner, isNew] = goldenOwners.emplace(folder / descendingPart(model.name), model.name);
    if (!isNew) invalid("{} and {} would share one golden folder", printable(owner->second), printable(model.name));
  }
  require(options.recording == Recording::None || !goldenOwners.empty(),
          "there is nowhere to record: the rules give these models no \"golden.folder\"");
  std::vector<std::string> notices;
  for (const RulesFile::Override& each : file.overrides) {
    if (std::ranges::none_of(models, [&](const ListedModel& model) { return each.matches(model.name); }))
      notices.push_back(fmt::format("the override for {} matches none of these models", quote(each.pattern)));
  }
  return notices;
}

int processorCount() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/// A sanitizer reserves terabytes before the program starts, and they count as data. Otherwise 0.
std::uint64_t reservedAtStart() {
  constexpr int kDataField = 6;
  std::ifstream sizes("/proc/self/statm");
  std::uint64_t pages = 0;
  for (int field = 0; field < kDataField; ++field) sizes >> pages;
  const std::uint64_t bytes = pages * getpagesize();
  return bytes >> 40 ? bytes : 0;
}

void limitMemory(std::uint64_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, bytes + reservedAtStart());
  setrlimit(RLIMIT_DATA, &limit);
  // If the machine runs out first, the kernel is to end this process and not its parent.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
}

}  // namespace

Outcome ModelResult::outcome() const { return std::ranges::max(findings, {}, &Finding::outcome).outcome; }

std::size_t GateResult::count(Outcome outcome) const {
  return std::ranges::count(models, outcome, &ModelResult::outcome);
}

std::string GateResult::summary() const {
  std::string text = fmt::format("{} passed, {} failed", count(Outcome::Passed), count(Outcome::Failed));
  if (const std::size_t open = count(Outcome::NotJudged)) text += fmt::format(", {} not judged", open);
  if (const std::size_t broken = count(Outcome::Broken)) text += fmt::format(", {} could not be checked", broken);
  if (found > models.size()) text += fmt::format(", {} in other shards", found - models.size());
  return text;
}

GateResult runGate(const RulesFile& rules, const GateOptions& options, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  requireConfirmedRunners(rules, options);
  std::vector<ListedModel> models = listModels(options.paths.empty() ? rules.models : options.paths, rules.folder);
  for (ListedModel& model : models) {
    if (rules.path.empty() && model.name.starts_with("../")) model.name = model.path;
  }
  GateResult result{.found = models.size(), .notices = reviewRules(rules, models, options)};
  std::erase_if(models, [&](const ListedModel& model) { return !options.shard.takes(model); });
  result.models.resize(models.size());

  std::atomic<std::size_t> next = 0;
  std::size_t done = 0;
  std::mutex telling;
  const auto work = [&] {
    for (std::size_t at = next++; at < models.size(); at = next++) {
      throwIfStopped(stop);
      result.models[at] = checkInChild(models[at], rules, options, stop);
      const std::lock_guard lock(telling);
      if (options.onResult) options.onResult(result.models[at], ++done, models.size());
    }
  };
  std::vector<std::future<void>> workers(
      std::min<std::size_t>(options.jobs > 0 ? options.jobs : processorCount(), models.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  result.seconds = secondsSince(start);
  return result;
}

void checkAlone(const ListedModel& model, const RulesFile& file, const GateOptions& options, const InputFiles& files) {
  requireConfirmedRunners(file, options);
  Rules rules = file.rulesFor(model.name);
  for (TargetRule& rule : rules.targets) rule.target.python = options.python;
  limitMemory(rules.memoryBytes);
  const auto orNull = [](const std::optional<double>& number) { return number ? Json(*number) : Json(); };
  checkModel(model, rules, options.recording,
             {files, [](std::string_view check) { tellParent({{"starts", check}}); },
              [&](const Finding& finding) {
                tellParent({{"check", finding.check},
                            {"outcome", finding.outcome},
                            {"message", finding.message},
                            {"value", orNull(finding.value)},
                            {"limit", orNull(finding.limit)}});
              }});
}

}  // namespace passlens::engine::check
