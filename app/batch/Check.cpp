#include <cmath>

#include "app/batch/CommandLine.h"
#include "app/batch/Common.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "views/gate/JUnit.h"
#include "views/inputs/InputSource.h"

namespace passlens::app {
namespace {

namespace fs = std::filesystem;
using namespace passes::gate;

struct CheckOptions {
  std::vector<std::string> paths;
  std::string rules;
  std::string junit;
  std::string shard = "1/1";
  int jobs = 0;
  bool record = false;
  bool force = false;
  bool verbose = false;
  std::string alone;

  Recording recording() const { return !record ? Recording::None : force ? Recording::All : Recording::Missing; }
};

/// Counts are written as whole numbers.
Json numberJson(double number) {
  return number == std::trunc(number) && std::abs(number) < 0x1p63 ? Json(static_cast<std::int64_t>(number))
                                                                   : Json(number);
}

Json modelJson(const ModelResult& result) {
  Json checks = Json::array();
  for (const Finding& finding : result.findings) {
    checks.push_back({{"name", finding.check}, {"status", nameOf(finding.outcome)}, {"message", finding.message}});
    if (!finding.limit) continue;
    checks.back()["value"] = finding.value ? numberJson(*finding.value) : Json();
    checks.back()["limit"] = numberJson(*finding.limit);
  }
  return {{"name", result.model.name},
          {"status", nameOf(result.outcome())},
          {"seconds", result.seconds},
          {"checks", std::move(checks)}};
}

std::string modelText(const ModelResult& result, const CheckOptions& options) {
  std::string text = fmt::format("{:6}  {}\n", nameOf(result.outcome()), printable(result.model.name));
  for (const Finding& finding : result.findings) {
    const bool mayHaveRecorded = options.record && finding.check == "golden";
    if (finding.outcome == Outcome::Passed && !options.verbose && !mayHaveRecorded) continue;
    text += fmt::format("  {:6}  {}: {}\n", nameOf(finding.outcome), finding.check,
                        join(linesOf(finding.message), "\n            ", [](std::string_view line) { return line; }));
  }
  return text;
}

/// Before any work is done, so that none is lost.
void prepareJunit(const fs::path& file) {
  const std::string name = printable(file.string());
  require(file.extension() == ".xml", "the name of the JUnit file must end in .xml, which {} does not", name);
  std::error_code error;
  create_directories(absolute(file).parent_path(), error);
  require(!error, "cannot write {}: {}", name, error.message());
}

void checkCommand(const CheckOptions& options, Report& report) {
  for (const std::string& path : options.paths)
    require(!path.ends_with(".json"), "{} is no model; give rules with --rules", printable(path));
  const RulesFile rules = loadRules(options.rules);
  if (!options.alone.empty()) {
    return checkAlone({options.paths.at(0), options.alone}, rules, options.recording(),
                      [](const Model& model, ModuleId module, std::size_t position, const fs::path& file) {
                        return views::loadInput(model, module, position, {.file = file});
                      });
  }

  const Shard shard = parseShard(options.shard);
  if (!options.junit.empty()) prepareJunit(options.junit);
  // A job runner may end a job that stays silent, but a quick one needs no progress.
  const auto tellOfProgress = [unreported = 0.0](const ModelResult& model, std::size_t done,
                                                 std::size_t total) mutable {
    constexpr double kQuietSeconds = 5;
    if ((unreported += model.seconds) < kQuietSeconds) return;
    unreported = 0;
    notice(fmt::format("checked {} of {}", done, total));
  };
  const GateResult result = runGate(rules, {.program = fs::read_symlink("/proc/self/exe"),
                                            .paths = {options.paths.begin(), options.paths.end()},
                                            .shard = shard,
                                            .jobs = options.jobs,
                                            .recording = options.recording(),
                                            .onResult = tellOfProgress});
  std::ranges::for_each(result.notices, notice);
  report.json.update({{"passed", result.count(Outcome::Passed)},
                      {"failed", result.count(Outcome::Failed)},
                      {"errors", result.count(Outcome::Broken)},
                      {"shard", {{"index", shard.index}, {"count", shard.count}, {"models_in_all", result.found}}},
                      {"notices", result.notices},
                      {"models", Json::array()}});
  for (const ModelResult& model : result.models) {
    report.text += modelText(model, options);
    report.json["models"].push_back(modelJson(model));
  }
  report.text += result.summary() + "\n";
  report.checkFailed = result.count(Outcome::Passed) < result.models.size();
  if (!options.junit.empty()) writeFile(options.junit, views::junitXml(result));
}

}  // namespace

void addCheckCommand(CommandLine& line) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App& command = line.addPlain("check", "Hold models to the rules of a JSON file, as a gate for CI",
                                    [options](const Arguments&, Report& report) { checkCommand(*options, report); });
  command.add_option("PATH", options->paths, "Models and folders, in place of those that the rules name");
  command.add_option("--rules", options->rules, "The JSON file; without it, models only have to be valid");
  command.add_option("--junit", options->junit, "Also write the results to this .xml file");
  command.add_option("--shard", options->shard, "I/N: check only the Ith of N shares of the models, from 1");
  command.add_option("-j,--jobs", options->jobs, "Models at a time (default: one per processor)")
      ->check(CLI::Range(1, 1024));
  CLI::Option* record = command.add_flag("--record", options->record, "Write the golden outputs that are missing");
  command.add_flag("--force", options->force, "Replace the others too")->needs(record);
  command.add_flag("-v,--verbose", options->verbose, "List the checks that passed too");
  command.add_option("--alone", options->alone)->group("");
}

}  // namespace passlens::app
