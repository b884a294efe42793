#include "engine/quantize/Exceptions.h"

#include "core/support/Error.h"

namespace passlens::engine::quantize {
namespace {

struct Reverted {
  Exception exception;
  Assignment assignment;  ///< Without it.
};

}  // namespace

std::vector<Exception> findExceptions(const Workshop& workshop, const Candidate& candidate, std::size_t mostMeasured,
                                      const Progress& progress, const std::stop_token& stop) {
  const Choices& choices = workshop.choices();
  const Assignment& chosen = candidate.assignment;
  const Assignment usual = choices.uniform(choices.usualPrecision(chosen));
  std::vector<Reverted> found;
  for (std::size_t node = 0, last = SIZE_MAX; node < chosen.size(); ++node) {
    if (chosen[node] == usual[node] || !choices.nodes[node].find(usual[node])) continue;
    if (found.empty() || last + 1 != node || chosen[last] != chosen[node])
      found.push_back({{{}, chosen[node]}, chosen});
    found.back().exception.instrs.push_back(choices.nodes[node].instr);
    found.back().assignment[node] = usual[node];
    last = node;
  }
  for (auto& [exception, without] : found) {
    const Cost cost = choices.costOf(without);
    exception.decibelsGained = compare::finiteSqnr(compare::decibels(cost.error, candidate.estimate.error));
    exception.bytesAdded = candidate.estimate.bytes - cost.bytes;
    exception.timeAdded = candidate.estimate.time - cost.time;
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const Reverted& each) { return std::abs(each.exception.decibelsGained); });

  std::vector<Exception> exceptions;
  for (auto& [exception, without] : found) {
    if (exceptions.size() < mostMeasured) {
      if (progress)
        progress(
            fmt::format("Measuring exception {} of {}", exceptions.size() + 1, std::min(found.size(), mostMeasured)));
      Recipe recipe = candidate.recipe;
      recipe.rules = choices.rulesFor(without);
      const Candidate other = workshop.make(recipe, stop);
      exception.decibelsGained = candidate.sqnr - other.sqnr;
      exception.bytesAdded = static_cast<double>(candidate.bytes) - static_cast<double>(other.bytes);
      exception.isMeasured = true;
    }
    exceptions.push_back(std::move(exception));
  }
  return exceptions;
}

std::map<Location, double> sensitivitiesOf(const Choices& choices) {
  std::map<Location, double> sqnrs;
  for (const Node& node : choices.nodes) {
    const Option* option = node.instr.entity ? node.find(Precision::Int8) : nullptr;
    if (!option) continue;
    double error = option->cost.error;
    for (const std::size_t tensor : node.reads) error += choices.conversions[tensor][domainOf(Precision::Int8)].error;
    sqnrs[node.instr] = compare::finiteSqnr(compare::decibels(1, error));
  }
  return sqnrs;
}

}  // namespace passlens::engine::quantize
