#include "engine/quantize/Quantize.h"

#include <map>
#include <thread>

#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/LowerCase.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/quantize/OtherQuantization.h"

namespace passlens::engine::quantize {
namespace {

constexpr std::size_t kMeasuredExceptions = 6;
/// Above this, two runtimes differ only in how they round floats.
constexpr double kAmpleSqnr = 60;

WorkshopSettings settingsFor(const QuantizeRequest& request, const Dataset& dataset) {
  WorkshopSettings settings{request.recipe.value_or(Recipe()), request.integersOnly, request.format, request.threads};
  Recipe& base = settings.base;
  if (request.target) base.target = kernelSetOf(*request.target);
  if (request.startFrom) {
    takeInterfaceOf(*request.startFrom, request.model, base);
    settings.integersOnly |= hasOnlyIntegers(*request.startFrom);
  }
  base.inputs = request.inputType.value_or(base.inputs);
  base.outputs = request.outputType.value_or(base.outputs);
  if (!request.recipe) {
    base.remedies = {kRemedies.begin(), kRemedies.end()};
    if (expandsWeights(base.target) && !settings.integersOnly && !request.startFrom && !base.needsRanges()) {
      if (!request.target && request.format == FileFormat::Circle) base.target = KernelSet::Onert;
      // These two only help integer activations, and add operators.
      base.remedies.erase("shrink-masks");
      base.remedies.erase("split-concatenations");
    }
  }
  for (const std::string& name : request.disabled) {
    requireRemedy(name);
    base.remedies.erase(name);
  }
  base = restrictedTo(dataset, base, settings.integersOnly);
  return settings;
}

/// A quantised model often has a few float operators at its ends, and there is nothing to gain from those.
void requireFloatLayers(const Workshop& workshop) {
  if (std::ranges::any_of(workshop.choices().nodes, &Node::isLayer)) return;
  for (const Module& module : workshop.choices().stage.modules()) {
    for (const InstrId instr : module.program()) {
      const std::optional<Operation> operation = matchOperation(module, instr);
      const auto slot = operation ? infoOf(operation->kind).kernelSlot() : std::nullopt;
      require(
          !slot || !operation->input(*slot) || !module[operation->input(*slot)].isQuantized(),
          "the model's layers are quantised already; give the float model, and this one as the model to start from");
    }
  }
}

void tryOnItsTarget(const QuantizeRequest& request, QuantizeReport& report, const std::stop_token& stop) {
  const std::string title = request.target->title();
  try {
    report.trial = tryOnTarget(*report.workshop, report.chosen, *request.target, stop);
  } catch (const Unsupported& error) {
    report.notes.push_back(fmt::format("it has not been tried on {}: {}", title, error.what()));
    return;
  }
  const auto& [answer, outputs] = *report.trial;
  if (!answer.runs) report.shortfalls.push_back(fmt::format("{} does not run it: {}", title, answer.failure));
  // A metric is measured on PassLens alone, so it holds for the target only if that is about as faithful.
  constexpr double kMostLossOnTarget = 3;
  const double least = request.goal.leastSqnr.value_or(
      request.goal.metric ? std::min(report.chosen.sqnr - kMostLossOnTarget, kAmpleSqnr) : kRuinedSqnr);
  if (report.chosen.sqnr >= least && lowestSqnrOf(outputs) < least)
    report.shortfalls.push_back(
        fmt::format("on {} it reaches {:.1f} dB, under {:.4g}", title, lowestSqnrOf(outputs), least));
}

}  // namespace

int usualThreads() { return static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, 8U)); }

QuantizeReport quantizeModel(const QuantizeRequest& request, const Progress& progress, const std::stop_token& stop) {
  throwIfErrors(verify(request.model));
  require(request.inputs.entry.value < request.model.modules().size(), "the model has no subgraph to quantise");
  Dataset dataset = gatherDataset(request.model, request.inputs);
  QuantizeReport report{.notes = dataset.notes};
  if (!dataset.distrust.empty())
    report.notes.push_back(dataset.distrust + ", so only weights are rounded, and they are judged on random values");
  WorkshopSettings settings = settingsFor(request, dataset);
  report.workshop = std::make_shared<Workshop>(request.model, std::move(dataset), std::move(settings), progress, stop);
  const Workshop& workshop = *report.workshop;

  if (!request.recipe && !workshop.settings().integersOnly) requireFloatLayers(workshop);
  if (workshop.splitsOutputs())
    report.notes.emplace_back(
        "an output whose parts have unlike ranges is split into one for each, which the caller must join");

  std::optional<Assignment> start;
  try {
    if (request.startFrom) start = assignmentOf(*request.startFrom, request.model, workshop.choices());
  } catch (const InvalidInput&) {
    rethrowWithContext("the model to start from");
  }
  report.chosen = request.recipe ? workshop.make(workshop.settings().base, stop)
                                 : searchFor(workshop, request.goal, start, progress, stop);
  if (request.goal.metric && request.recipe) report.chosen.score = request.goal.metric->measure(report.chosen.model);
  for (std::size_t node = 0; start && node < start->size(); ++node)
    report.departures = report.departures.value_or(0) + ((*start)[node] != report.chosen.assignment[node]);
  report.shortfalls = shortfallsOf(workshop, report.chosen, request.goal);
  if (report.chosen.forgoneSqnr > 0) {
    report.notes.push_back(fmt::format("a slower model within the size reaches {:.1f} dB; a least SQNR asks for that",
                                       report.chosen.sqnr + report.chosen.forgoneSqnr));
  }
  if (report.chosen.bytes >= workshop.sourceBytes())
    report.notes.emplace_back("the result is no smaller than the source, whose weights are few or compressed already");
  report.exceptions = findExceptions(workshop, report.chosen, kMeasuredExceptions, progress, stop);
  if (request.target) {
    if (progress) progress("Trying it on " + request.target->title());
    tryOnItsTarget(request, report, stop);
  }
  if (request.tracesFrontier || (!report.shortfalls.empty() && !request.recipe))
    report.frontier = traceFrontier(workshop, progress, stop);
  return report;
}

Candidate withRule(const Workshop& workshop, const Candidate& candidate, const Rule& rule,
                   const std::stop_token& stop) {
  const Choices& choices = workshop.choices();
  const std::vector<Location> named = rule.operators.operatorsIn(choices.stage);
  const std::set isNamed(named.begin(), named.end());
  const Assignment nearest = choices.uniform(rule.precision);
  bool changes = false;
  for (std::size_t node = 0; node < nearest.size(); ++node)
    changes |= nearest[node] != candidate.assignment[node] && isNamed.contains(choices.nodes[node].instr);
  if (!changes) {
    const Module& module = choices.stage[named.front().module];
    const InstrId instr = named.front().entity.as<Instr>();
    const auto obstacle =
        obstacleToPrecision(module, instr, *matchOperation(module, instr), rule.precision, choices.target);
    invalid("{} {}", describe(module, instr),
            obstacle ? fmt::format("cannot be {}: {}", nameOf(rule.precision), *obstacle)
                     : fmt::format("is {} already", nameOf(rule.precision)));
  }
  Recipe recipe = candidate.recipe;
  recipe.rules.push_back(rule);
  return workshop.make(restrictedTo(workshop.dataset(), recipe, false), stop);
}

std::uint64_t parseSize(std::string_view text, std::uint64_t sourceBytes) {
  const std::size_t end = std::min(text.find_first_of("kKmMgGbB"), text.size());
  const std::optional<double> number = wholeNumber<double>(trimmed(text.substr(0, end)));
  const std::map<std::string, double> units{{"", 1}, {"b", 1}, {"kb", 1e3}, {"mb", 1e6}, {"gb", 1e9}};
  const auto unit = units.find(lowerCase(std::string(trimmed(text.substr(end)))));
  require(number && *number > 0 && *number < 1e9 * 1e3 && unit != units.end(),
          "{} is no size; give a share such as 0.3, or bytes such as 250000 or 2.5MB", quote(text));
  return static_cast<std::uint64_t>(
      *number * (unit->first.empty() && *number <= 1 ? static_cast<double>(sourceBytes) : unit->second));
}

}  // namespace passlens::engine::quantize
