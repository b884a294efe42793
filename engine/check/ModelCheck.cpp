#include "engine/check/ModelCheck.h"

#include <algorithm>

#include "core/diff/InterfaceDiff.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/RuntimeRules.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/check/Golden.h"
#include "engine/check/TargetCheck.h"
#include "engine/session/LeastLowering.h"
#include "engine/verdict/JudgedRuns.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine::check {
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

/// The worst of the cases' verdicts, with a line for each case that has it.
Finding findingOf(std::span<const Case> cases, std::span<const Verdict> verdicts) {
  const auto outcomeOf = [](const Verdict& verdict) {
    return verdict.isSame() ? Outcome::Passed : verdict.isDifferent() ? Outcome::Failed : Outcome::NotJudged;
  };
  const Outcome worst = outcomeOf(std::ranges::max(verdicts, {}, outcomeOf));
  Lines lines;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (outcomeOf(verdicts[i]) != worst) continue;
    lines.push_back(cases[i].title + (worst == Outcome::Passed ? verdicts[i].text() : verdicts[i].reason));
  }
  return {.outcome = worst, .message = firstOf(lines)};
}

class Checker {
public:
  Checker(const ListedModel& listed, const Rules& rules, Recording recording, const CheckHooks& hooks)
      : listed_(listed), rules_(rules), recording_(recording), hooks_(hooks) {}

  void run() {
    const Budgets& budgets = rules_.budgets;
    if (perform("valid", [&] { return checkValidity(); }) != Outcome::Passed) return;
    if (rules_.loads) {
      failOnAny("loads", loadRefusals(model_));
      failOnAny("computes", wrongComputations(model_));
    }
    if (rules_.allowed || rules_.denied) perform("operators", [&] { return checkOperators(); });
    if (!rules_.baseline.empty()) perform("interface", [&] { return checkInterface(); });
    if (budgets.fileBytes)
      perform("file_bytes", [&] { return withinBudget(file_size(listed_.path), *budgets.fileBytes, "bytes"); });
    if (budgets.macs) perform("macs", [&] { return withinBudget(statisticsOf(model_).macs, *budgets.macs, "MACs"); });
    if (budgets.peakBytes) perform("peak_bytes", [&] { return checkPeakBytes(); });
    if (budgets.fallbacks) perform("fallbacks", [&] { return checkFallbacks(); });
    if (rules_.runs) perform("run", [&] { return checkRuns(); });
    if (!rules_.golden.folder.empty()) perform("golden", [&] { return checkGoldenOutputs(); });
    if (budgets.maxError) perform("max_error", [&] { return checkBudget({.mostError = budgets.maxError}); });
    if (budgets.minSqnr) perform("min_sqnr_db", [&] { return checkBudget({.leastSqnr = budgets.minSqnr}); });
    for (const TargetRule& rule : rules_.targets) checkOn(rule);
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

  const std::vector<Case>& cases() {
    if (cases_.empty()) cases_ = casesOf(model_, listed_.name, rules_, hooks_.files);
    return cases_;
  }

  const Model& plan() {
    if (plan_) return *plan_;
    const Case& first = cases().front();
    const InputSet inputs = first.plan.load(first.plan.calls.front());
    return plan_.emplace(lowerToRun(first.side.model, pipelineOptionsFor(first.side.run, inputs.tensors)));
  }

  /// LiteRT's rules are not all known, so a model that breaks none is not said to have passed them.
  void failOnAny(std::string_view name, const std::vector<Diagnostic>& faults) const {
    Lines lines;
    for (const Diagnostic& fault : faults) lines.push_back(fault.message);
    if (!lines.empty()) perform(name, [&] { return unlessAny(lines, ""); });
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

  Finding checkPeakBytes() {
    Finding finding =
        withinBudget(statisticsOf(plan()).peakBytes, *rules_.budgets.peakBytes, "bytes in PassLens's own plan");
    std::size_t unsized = 0;
    for (const Module& module : plan().modules()) {
      unsized += std::ranges::count_if(module.all<Bag>(), [&](BagId bag) {
        return module[bag].role == BagRole::Temporary && !module[bag].bytes() && !isInput(module, bag) &&
               !isOutput(module, bag);
      });
    }
    if (unsized == 0) return finding;
    finding.message += fmt::format(", without {} of unknown size", counted(unsized, "tensor"));
    if (finding.outcome == Outcome::Passed) finding.outcome = Outcome::NotJudged;
    return finding;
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
                                   fmt::format("declined by PassLens's own {}", nameOf(rules_.backend)));
    if (!fallbacks.empty()) finding.message += "\n" + firstOf(fallbacks);
    return finding;
  }

  void checkOn(const TargetRule& rule) {
    const std::string name = "target:" + printable(rule.target.name);
    std::optional<TargetReport> report;
    perform(name, [&] {
      const CallPlan& plan = cases().front().plan;
      Target target = rule.target;
      // A hang is to be the target's finding, with its operator, and not the end of the whole check.
      target.timeoutSeconds = rules_.timeoutSeconds / 4;
      try {
        report = askTarget(model_, target, plan.scope.entry, plan.load(plan.calls.front()).tensors);
      } catch (const Unsupported& error) {
        return Finding{.outcome = Outcome::NotJudged, .message = error.what()};
      }
      return findingOn(*report, rule);
    });
    for (const auto& budget : report && report->runs ? rule.budgets : std::map<std::string, double>())
      perform(name + ":" + printable(budget.first),
              [&] { return findingOnFigure(*report, budget.first, budget.second); });
  }

  Finding checkRuns() {
    for (const Case& each : cases()) {
      Session session(each.side.model, each.side.run, {.runsOnce = each.plan.calls.size() == 1});
      for (const Call& call : each.plan.calls)
        session.run(call.entry, each.plan.load(call).tensors, call.resetsState, {});
    }
    return {.message = fmt::format("it runs on {}", nameOf(rules_.backend))};
  }

  Finding checkGoldenOutputs() {
    std::vector<Verdict> verdicts;
    std::size_t recorded = 0;
    for (const Case& each : cases()) {
      try {
        const GoldenResult result = checkGolden(each, rules_.golden.tolerance, recording_);
        verdicts.push_back(result.verdict);
        recorded += result.recorded;
      } catch (const InvalidInput& error) {
        verdicts.push_back({Verdict::Kind::Different, error.what()});
      }
    }
    Finding finding = findingOf(cases(), verdicts);
    if (recorded > 0) finding.message = fmt::format("recorded {}\n{}", counted(recorded, "run"), finding.message);
    return finding;
  }

  /// For each case, with the outputs of the model and of its reference.
  const std::vector<OutputJudge>& judges() {
    if (!judges_.empty()) return judges_;
    compare::Side reference;
    if (!rules_.reference.empty()) {
      reference.model = loadCounterpart(rules_.reference, listed_.name);
      reference.run.entry = entryOf(reference.model, rules_.signature);
    }
    std::vector<OutputJudge> judges;
    for (const Case& each : cases()) {
      if (rules_.reference.empty())
        reference = {stageFor(model_, "none", each), {.backend = runtime::referenceBackend()}};
      reference = compare::alignedSide(each.side, reference);
      OutputJudge& judge = judges.emplace_back(each.side.model, each.plan.scope, runtime::Tolerance());
      noteUnmatched(each.side, reference, each.plan, {"the model", "the reference"}, judge);
      judgeRuns({each.side, reference}, 1, each.plan, judge);
    }
    return judges_ = std::move(judges);
  }

  Finding checkBudget(const ErrorBudget& budget) {
    std::vector<Verdict> verdicts;
    std::vector<double> figures;
    for (const OutputJudge& judge : judges()) {
      verdicts.push_back(judge.verdict(budget));
      for (const OutputError& output : judge.outputs())
        figures.push_back(budget.leastSqnr ? output.lowestSqnr() : output.error.maxError());
    }
    Finding finding = findingOf(cases(), verdicts);
    finding.limit = budget.leastSqnr ? budget.leastSqnr : budget.mostError;
    if (figures.empty() || finding.outcome == Outcome::NotJudged) return finding;
    const double worst = budget.leastSqnr ? std::ranges::min(figures) : std::ranges::max(figures);
    finding.value = budget.leastSqnr ? compare::finiteSqnr(worst) : compare::finiteError(worst);
    if (finding.outcome != Outcome::Passed) return finding;
    finding.message = (budget.leastSqnr ? fmt::format("the lowest SQNR is {:.1f} dB\n", worst)
                                        : fmt::format("the largest error is {:.4g}\n", worst)) +
                      finding.message;
    return finding;
  }

  const ListedModel& listed_;
  const Rules& rules_;
  Recording recording_;
  const CheckHooks& hooks_;
  Model model_;
  std::vector<Case> cases_;
  std::optional<Model> plan_;
  std::vector<OutputJudge> judges_;
};

}  // namespace

std::string_view nameOf(Outcome outcome) {
  constexpr std::array<std::string_view, 4> kNames{"passed", "not judged", "failed", "error"};
  return kNames[static_cast<std::size_t>(outcome)];
}

void checkModel(const ListedModel& listed, const Rules& rules, Recording recording, const CheckHooks& hooks) {
  Checker(listed, rules, recording, hooks).run();
}

}  // namespace passlens::engine::check
