#include <cmath>

#include "app/batch/ProgramCommands.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Targets.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/inputs/InputSource.h"
#include "views/check/JUnit.h"

namespace passlens::app {
namespace {

namespace fs = std::filesystem;
using engine::check::Finding;
using engine::check::GateResult;
using engine::check::ModelResult;
using engine::check::Outcome;
using engine::check::Recording;
using engine::check::RulesFile;
using engine::check::Shard;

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

std::string modelText(const ModelResult& result, bool listsPassed, bool records) {
  std::string text = fmt::format("{:6}  {}\n", nameOf(result.outcome()), printable(result.model.name));
  for (const Finding& finding : result.findings) {
    const bool mayHaveRecorded = records && finding.check == "golden";
    if (finding.outcome == Outcome::Passed && !listsPassed && !mayHaveRecorded) continue;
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

struct CheckCommand {
  std::vector<std::string> paths;
  std::string rulesFile;
  std::string junit;
  std::string share = "1/1";
  int jobs = 0;
  bool record = false;
  bool force = false;
  bool verbose = false;
  bool allowsRunners = false;
  std::string python;
  std::string alone;  ///< The name of the one model, in the process that runGate() starts for it.

  Recording recording() const { return !record ? Recording::None : force ? Recording::All : Recording::Missing; }

  void declare(CLI::App& command) {
    command.add_option("PATH", paths, "Models and folders, in place of those that the rules name");
    command.add_option("--rules", rulesFile, "The JSON file; without it, models only have to be valid");
    command.add_option("--junit", junit, "Also write the results to this .xml file");
    command.add_option("--shard", share, "I/N: check only the Ith of N shares of the models, from 1");
    command.add_option("-j,--jobs", jobs, "Models at a time (default: one per processor)")->check(CLI::Range(1, 1024));
    CLI::Option* recordFlag = command.add_flag("--record", record, "Write the golden outputs that are missing");
    command.add_flag("--force", force, "Replace the others too")->needs(recordFlag);
    command.add_flag("-v,--verbose", verbose, "List the checks that passed too");
    command.add_flag("--allow-runners", allowsRunners, "Run the runner commands that the rules name");
    addPythonOption(command, python);
    command.add_option("--alone", alone)->group("");
  }

  void run(Report& report) const {
    for (const std::string& path : paths)
      require(!path.ends_with(".json"), "{} is no model; give rules with --rules", printable(path));
    const RulesFile rules = engine::check::loadRules(rulesFile);
    if (!alone.empty()) {
      const auto read = [](const Model& model, ModuleId module, std::size_t position, const fs::path& file) {
        return engine::loadInput(model, module, position, {.file = file});
      };
      return checkAlone({paths.at(0), alone}, rules,
                        {.recording = recording(), .allowsRunners = allowsRunners, .python = python},
                        {read, engine::inputsFilledBy});
    }

    const Shard shard = engine::check::parseShard(share);
    if (!junit.empty()) prepareJunit(junit);
    // A job runner may end a job that stays silent, but a quick one needs no progress.
    const auto tellOfProgress = [unreported = 0.0](const ModelResult& model, std::size_t done,
                                                   std::size_t total) mutable {
      constexpr double kQuietSeconds = 5;
      if ((unreported += model.seconds) < kQuietSeconds) return;
      unreported = 0;
      notice(fmt::format("checked {} of {}", done, total));
    };
    const GateResult result = runGate(rules, {.program = fs::read_symlink("/proc/self/exe"),
                                              .paths = {paths.begin(), paths.end()},
                                              .shard = shard,
                                              .jobs = jobs,
                                              .recording = recording(),
                                              .allowsRunners = allowsRunners,
                                              .python = python,
                                              .onResult = tellOfProgress});
    std::ranges::for_each(result.notices, notice);
    report.json.update({{"passed", result.count(Outcome::Passed)},
                        {"failed", result.count(Outcome::Failed)},
                        {"not_judged", result.count(Outcome::NotJudged)},
                        {"errors", result.count(Outcome::Broken)},
                        {"shard", {{"index", shard.index}, {"count", shard.count}, {"models_in_all", result.found}}},
                        {"notices", result.notices},
                        {"models", Json::array()}});
    for (const ModelResult& model : result.models) {
      report.text += modelText(model, verbose, record);
      report.json["models"].push_back(modelJson(model));
    }
    report.text += result.summary() + "\n";
    report.checkFailed = result.count(Outcome::Failed) + result.count(Outcome::Broken) > 0;
    report.isNotJudged = result.count(Outcome::NotJudged) > 0;
    if (!junit.empty()) writeFile(junit, views::junitXml(result));
  }
};

}  // namespace

void addCheckCommand(CommandLine& line) {
  line.add<CheckCommand>("check", "Hold models to the rules of a JSON file, as a gate for CI");
}

}  // namespace passlens::app
