#include "views/text/QuantizeText.h"

#include "core/ir/Naming.h"
#include "core/ir/ShortNames.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::views {
namespace {

using engine::quantize::Candidate;
using engine::quantize::Workshop;

constexpr std::size_t kMostListedExceptions = 12;

std::string fileIndexText(const Model& stage, const Location& instr) {
  const auto index = passes::quantize::fileIndexOf(stage, instr);
  return index ? "#" + passes::quantize::indicesText({*index}) : label(instr.entity);
}

std::string worthText(const engine::quantize::Exception& exception) {
  return fmt::format("{}{:+.1f} dB for {} and {:+.2f} of float's time", exception.isMeasured ? "" : "estimated ",
                     exception.decibelsGained, signedSizeText(exception.bytesAdded), exception.timeAdded);
}

std::string exceptionsText(const engine::quantize::QuantizeReport& report) {
  if (report.exceptions.empty()) return {};
  const engine::quantize::Choices& choices = report.workshop->choices();
  std::string text = fmt::format("\nexceptions to {}:\n", nameOf(choices.usualPrecision(report.chosen.assignment)));
  for (const auto& exception :
       std::span(report.exceptions).first(std::min(report.exceptions.size(), kMostListedExceptions))) {
    text += fmt::format("  {:13} {}\n  {:13} {}\n", nameOf(exception.precision),
                        operatorsText(choices.stage, exception.instrs), "", worthText(exception));
  }
  if (report.exceptions.size() > kMostListedExceptions)
    text += fmt::format("  and {} more, which --json lists\n", report.exceptions.size() - kMostListedExceptions);
  return text;
}

std::string frontierText(const engine::quantize::QuantizeReport& report) {
  if (report.frontier.empty()) return {};
  std::string text = fmt::format("\nthe best trade-offs found:\n{:>12} {:>7} {:>8} {:>6}  {}\n", "bytes", "share",
                                 "SQNR", "time", "operators");
  for (const Candidate& point : report.frontier) {
    text += fmt::format("{:12} {:7.3f} {:5.1f} dB {:6.2f}  {}\n", point.bytes,
                        static_cast<double>(point.bytes) / static_cast<double>(report.workshop->sourceBytes()),
                        point.sqnr, point.estimate.time, precisionsText(*report.workshop, point));
  }
  return text;
}

}  // namespace

std::string candidateSizeText(const Workshop& workshop, const Candidate& candidate) {
  return fmt::format("{}, {:.3f} of the source", sizeText(candidate.bytes),
                     static_cast<double>(candidate.bytes) / static_cast<double>(workshop.sourceBytes()));
}

std::string heldBackText(const Workshop& workshop, std::span<const engine::OutputError> outputs) {
  const engine::quantize::Dataset& dataset = workshop.dataset();
  std::string text =
      fmt::format("{:.1f} dB on {}", engine::quantize::lowestSqnrOf(outputs),
                  counted(dataset.heldBack.size(), dataset.distrust.empty() ? "held-back input" : "random input"));
  const auto worst = std::ranges::min_element(outputs, {}, &engine::OutputError::lowestSqnr);
  if (worst == outputs.end()) return text;
  if (outputs.size() > 1) text += ", in " + shortName(worst->name);
  if (worst->lowestSqnr() < worst->error.sqnr() - 0.5) text += worst->groups.weakestText();
  if (worst->sameTopClass) text += fmt::format(", and the same top class for {}", *worst->sameTopClass);
  return text;
}

std::vector<std::pair<engine::quantize::Precision, std::size_t>> precisionCounts(const Workshop& workshop,
                                                                                 const Candidate& candidate) {
  std::map<engine::quantize::Precision, std::size_t> counts;
  for (std::size_t node = 0; node < candidate.assignment.size(); ++node) {
    if (workshop.choices().nodes[node].instr.entity) ++counts[candidate.assignment[node]];
  }
  std::vector<std::pair<engine::quantize::Precision, std::size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  return sorted;
}

std::string precisionsText(const Workshop& workshop, const Candidate& candidate) {
  return join(precisionCounts(workshop, candidate), ", ",
              [](const auto& entry) { return fmt::format("{} {}", entry.second, nameOf(entry.first)); });
}

std::string operatorsText(const Model& stage, std::span<const Location> instrs) {
  const Module& module = stage[instrs.front().module];
  const std::string name = shortName(module, instrs.front().entity);
  if (instrs.size() == 1) {
    return fmt::format("{} {} {}", fileIndexText(stage, instrs.front()),
                       instrName(module, instrs.front().entity.as<Instr>()), name);
  }
  return fmt::format("{} to {}, {} operators from {} on", fileIndexText(stage, instrs.front()),
                     fileIndexText(stage, instrs.back()), instrs.size(), name);
}

std::string signedSizeText(double bytes) {
  return (bytes < 0 ? "-" : "+") + sizeText(static_cast<std::uint64_t>(std::abs(bytes)));
}

std::string quantizeText(const engine::quantize::QuantizeReport& report) {
  const Workshop& workshop = *report.workshop;
  const Candidate& chosen = report.chosen;
  std::string text =
      fmt::format("size       {}\nfidelity   {} (PassLens's {} back end)\n", candidateSizeText(workshop, chosen),
                  heldBackText(workshop, chosen.outputs), nameOf(runtime::defaultBackend()));
  if (report.trial && !report.trial->outputs.empty())
    text += fmt::format("           {} ({})\n", heldBackText(workshop, report.trial->outputs),
                        report.trial->report.runtime);
  if (chosen.score) text += fmt::format("metric     {:.6g}\n", *chosen.score);
  text += fmt::format("time       about {:.2f} of the float model's on {}, estimated from its operators\n",
                      chosen.estimate.time, nameOf(chosen.recipe.target));
  if (report.trial) text += fmt::format("target     {}\n", report.trial->report.summary());
  text += fmt::format("operators  {}\n", precisionsText(workshop, chosen));
  if (report.departures)
    text += fmt::format("changed    the precision of {}, beside the model to start from\n",
                        counted(*report.departures, "operator"));
  text += exceptionsText(report) + frontierText(report);
  for (const std::string& note : report.notes) text += "note: " + note + "\n";
  return text;
}

}  // namespace passlens::views
