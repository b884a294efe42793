#include "passes/gate/ModelCheck.h"

#include <algorithm>

#include "core/diff/InterfaceDiff.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/compare/Outputs.h"
#include "passes/gate/Cases.h"
#include "passes/lowering/LeastLowering.h"

namespace passlens::passes::gate {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

/// A file itself, or the file in a folder whose path has the most in common with the end of the model's name.
fs::path counterpartIn(const fs::path& place, const std::string& name) {
  if (!is_directory(place)) return place;
  const fs::path whole = descendingPart(name);
  for (auto first = whole.begin(); first != whole.end(); ++first) {
    fs::path candidate = place;
    std::for_each(first, whole.end(), [&](const fs::path& step) { candidate /= step; });
    if (is_regular_file(candidate)) return candidate;
  }
  invalid("there is no {} in {}", printable(whole.filename().string()), printable(place.string()));
}

Model loadCounterpart(const fs::path& place, const std::string& name) {
  const fs::path file = counterpartIn(place, name);
  try {
    Model model = loadModel(file);
    throwIfErrors(verify(model));
    return model;
  } catch (const Error&) {
    rethrowWithContext(printable(file.filename().string()));
  }
}

std::string firstOf(Lines lines) {
  constexpr std::size_t kMostListed = 20;
  if (const std::size_t count = lines.size(); count > kMostListed) {
    lines.resize(kMostListed);
    lines.push_back(fmt::format("and {} more", count - kMostListed));
  }
  return join(lines, "\n");
}

Finding unlessAny(const Lines& faults, std::string otherwise) {
  if (faults.empty()) return {.message = std::move(otherwise)};
  return {.outcome = Outcome::Failed, .message = firstOf(faults)};
}

Finding withinBudget(std::uint64_t value, std::uint64_t budget, std::string_view unit) {
  const std::string verdict = value > budget ? fmt::format("{} over", value - budget) : "within";
  return {"", value > budget ? Outcome::Failed : Outcome::Passed,
          fmt::format("{} {}, {} the budget of {}", value, unit, verdict, budget), value, budget};
}

class Checker {
public:
  Checker(const ListedModel& listed, const Rules& rules, Recording recording, const CheckHooks& hooks)
      : listed_(listed), rules_(rules), recording_(recording), hooks_(hooks) {}

  void run() {
    const Budgets& budgets = rules_.budgets;
    if (perform("valid", [&] { return checkValidity(); }) != Outcome::Passed) return;
    if (rules_.allowed || rules_.denied) perform("operators", [&] { return checkOperators(); });
    if (!rules_.baseline.empty()) perform("interface", [&] { return checkInterface(); });
    if (budgets.fileBytes)
      perform("file_bytes", [&] { return withinBudget(file_size(listed_.path), *budgets.fileBytes, "bytes"); });
    if (budgets.macs) perform("macs", [&] { return withinBudget(statisticsOf(model_).macs, *budgets.macs, "MACs"); });
    if (budgets.peakBytes)
      perform("peak_bytes", [&] { return withinBudget(statisticsOf(plan()).peakBytes, *budgets.peakBytes, "bytes"); });
    if (budgets.fallbacks) perform("fallbacks", [&] { return checkFallbacks(); });
    if (rules_.runs) perform("run", [&] { return checkRuns(); });
    if (!rules_.golden.folder.empty()) perform("golden", [&] { return checkGolden(); });
    if (budgets.maxError) perform("max_error", [&] { return checkMaxError(); });
    if (budgets.minSqnr) perform("min_sqnr_db", [&] { return checkSqnr(); });
  }

private:
  Outcome perform(std::string_view name, const std::function<Finding()>& check) const {
    hooks_.onStart(name);
    Finding finding;
    try {
      finding = check();
    } catch (const Error& error) {
      finding = {.outcome = Outcome::Failed, .message = error.what()};
    } catch (const std::bad_alloc&) {
      finding = {.outcome = Outcome::Broken,
                 .message = "there is not enough memory within the limit of " + sizeText(rules_.memoryBytes)};
    } catch (const std::exception& error) {
      finding = {.outcome = Outcome::Broken, .message = error.what()};
    }
    finding.check = name;
    finding.message = join(linesOf(finding.message), "\n", printable);
    hooks_.onFinding(finding);
    return finding.outcome;
  }

  Cases& cases() {
    if (!cases_) cases_.emplace(model_, listed_.name, rules_, recording_, hooks_.readInput);
    return *cases_;
  }

  const Model& plan() {
    if (plan_) return *plan_;
    const Case& first = cases().all().front();
    return plan_.emplace(lowerToRun(first.stage, pipelineOptionsFor(cases().options(), first.inputs)));
  }

  Finding checkValidity() {
    model_ = loadModel(listed_.path);
    const std::vector<Diagnostic> diagnostics = verify(model_);
    throwIfErrors(diagnostics);
    require(!model_.modules().empty(), "the model has no subgraph");
    Lines lines{counted(statisticsOf(model_).instrs, "operator")};
    for (const Diagnostic& warning : diagnostics) lines.push_back("warning: " + warning.message);
    return {.message = firstOf(lines)};
  }

  Finding checkOperators() const {
    std::map<std::string, Lines> refused;
    for (const Module& module : model_.modules()) {
      for (const InstrId instr : module.program()) {
        const auto* eval = safe_cast<Eval>(&module[instr]);
        if (!eval) continue;
        const Op& op = module[mainOp(module, *eval)];
        if ((rules_.allowed && !rules_.allowed->contains(op)) || (rules_.denied && rules_.denied->contains(op)))
          refused[opName(op)].push_back(describe(module, instr));
      }
    }
    Lines faults;
    for (const auto& [name, uses] : refused) {
      faults.push_back(fmt::format("{} is not allowed: {}{}", name, uses.front(),
                                   uses.size() > 1 ? fmt::format(" and {} more", uses.size() - 1) : ""));
    }
    return unlessAny(faults, "all are allowed");
  }

  Finding checkInterface() const {
    Lines breaks;
    Lines notes{"it fits the baseline's callers"};
    for (InterfaceChange& change : diffInterfaces(loadCounterpart(rules_.baseline, listed_.name), model_))
      (change.isRename ? notes : breaks).push_back(std::move(change.text));
    return unlessAny(breaks, firstOf(notes));
  }

  /// An operator that no back end takes counts too.
  Finding checkFallbacks() {
    Lines fallbacks;
    for (const Module& module : plan().modules()) {
      for (const InstrId instr : module.program()) {
        const std::string& reason = module[instr].fallbackReason;
        if (!reason.empty()) fallbacks.push_back(describe(module, instr) + ": " + reason);
      }
    }
    Finding finding = withinBudget(fallbacks.size(), *rules_.budgets.fallbacks,
                                   fmt::format("declined by {}", nameOf(rules_.backend)));
    if (!fallbacks.empty()) finding.message += "\n" + firstOf(fallbacks);
    return finding;
  }

  Finding checkRuns() {
    for (const Case& each : cases().all()) cases().outputsOf(each);
    return {.message = fmt::format("it runs on {}", nameOf(rules_.backend))};
  }

  Finding checkGolden() {
    Lines faults;
    std::size_t recorded = 0;
    for (const Case& each : cases().all()) {
      if (cases().record(each)) {
        ++recorded;
      } else {
        std::ranges::move(cases().differencesFromGolden(each), std::back_inserter(faults));
      }
    }
    const std::size_t compared = cases().all().size() - recorded;
    Lines done;
    if (recorded) done.push_back(fmt::format("recorded {} case{}", recorded, recorded == 1 ? "" : "s"));
    if (compared) done.push_back(fmt::format("the outputs agree in {} case{}", compared, compared == 1 ? "" : "s"));
    return unlessAny(faults, join(done, "; "));
  }

  /// Of every output in every case.
  const std::vector<compare::OutputError>& errors() {
    if (!errors_.empty()) return errors_;
    const RunOptions& options = cases().options();
    compare::Side expected{model_, {.backend = BackendKind::Reference, .entry = options.entry}};
    if (!rules_.reference.empty()) {
      expected.model = loadCounterpart(rules_.reference, listed_.name);
      expected.run = {.entry = entryOf(expected.model, rules_.signature)};
    }
    std::vector<compare::OutputError> all;
    for (const Case& each : cases().all()) {
      if (rules_.reference.empty()) expected.model = cases().stageFor(each.inputs, "none");
      std::ranges::move(compare::outputErrors(expected, {each.stage, options}, each.inputs), std::back_inserter(all));
    }
    require(!all.empty(), "the model has no outputs to compare");
    return errors_ = std::move(all);
  }

  Finding checkMaxError() {
    const auto& [output, error] =
        *std::ranges::max_element(errors(), {}, [](const auto& each) { return each.error.maxError(); });
    const double budget = *rules_.budgets.maxError;
    const bool holds = error.maxError() <= budget;
    return {"", holds ? Outcome::Passed : Outcome::Failed,
            fmt::format("output {} is off by {:.4g}, {} the budget of {}", output, error.maxError(),
                        holds ? "within" : "over", budget),
            error.maxError(), budget};
  }

  Finding checkSqnr() {
    const auto& [output, error] =
        *std::ranges::min_element(errors(), {}, [](const auto& each) { return each.error.sqnr(); });
    const double budget = *rules_.budgets.minSqnr;
    const bool holds = error.sqnr() >= budget;
    return {"", holds ? Outcome::Passed : Outcome::Failed,
            fmt::format("output {} has an SQNR of {:.1f} dB, {} the least of {}", output, error.sqnr(),
                        holds ? "not under" : "under", budget),
            error.sqnr(), budget};
  }

  const ListedModel& listed_;
  const Rules& rules_;
  Recording recording_;
  const CheckHooks& hooks_;
  Model model_;
  std::optional<Cases> cases_;
  std::optional<Model> plan_;
  std::vector<compare::OutputError> errors_;
};

}  // namespace

std::string_view nameOf(Outcome outcome) {
  constexpr std::array<std::string_view, 3> kNames{"passed", "failed", "error"};
  return kNames[static_cast<std::size_t>(outcome)];
}

void checkModel(const ListedModel& listed, const Rules& rules, Recording recording, const CheckHooks& hooks) {
  Checker(listed, rules, recording, hooks).run();
}

}  // namespace passlens::passes::gate
