#include "views/panels/RunReport.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/sequence/Generator.h"
#include "engine/structure/ClaimGroups.h"
#include "views/answers/AnswerPictures.h"
#include "views/panels/Page.h"

namespace passlens::views {
namespace {

constexpr std::size_t kMostListed = 50;

/// Where the operators ran, which overrides and fallbacks can make other than what was asked for.
std::string placementText(const RunReport& report) {
  const std::map<BackendId, std::size_t>& placement = report.result.placement;
  if (placement.empty()) return std::string(nameOf(report.request.options.backend));
  return join(placement, ", ", [&](const auto& entry) {
    return std::string(nameOf(entry.first)) + (placement.size() > 1 ? fmt::format(" ({})", entry.second) : "");
  });
}

void writeOutput(Page& page, const RunReport& report, std::size_t index) {
  constexpr std::int64_t kPreviewValues = 12;
  const Module& module = report.result.lowered[report.request.options.entry];
  const OutputId id = module.outputs()[index];
  const std::optional<Tensor>& value = report.result.outputs[index];
  page.paragraph(page.link({module.id(), id}, shortened(displayName(module, id))) + " &nbsp; " +
                 page.faint(value ? compactSpec(*value) : "not computed"));
  const std::vector<engine::RankedClass>& classes = report.rankings[index].classes;
  if (value && classes.empty()) page.code(previewText(*value, kPreviewValues), page.theme().faintText);
  for (const engine::RankedClass& entry : classes) {
    const bool isBest = &entry == classes.data();
    if (!isBest && entry.score == 0) continue;  // Ties at zero say nothing.
    const QString name = Page::coloured(entry.label.empty() ? "class" : shortened(entry.label, 40), page.theme().text);
    page.bar((isBest ? "<b>" + name + "</b> " : name + ' ') + page.faint(std::to_string(entry.index)),
             entry.score / std::max(1.0, classes[0].score), fmt::format("{:.4g}", entry.score),
             isBest ? page.theme().accent : page.theme().edge);
  }
}

void writeFindings(Page& page, const engine::Answer& answer) {
  if (!answer.problem.empty()) page.paragraph(Page::coloured(capitalised(answer.problem), page.theme().error));
  for (const std::string& notice : answer.notices)
    page.paragraph(Page::coloured(capitalised(notice), page.theme().ink(page.theme().changed)));
  std::size_t rows = 0;
  const auto add = [&](const std::string& name, double share, const std::string& figure, std::int64_t colour) {
    if (rows++ < kMostListed)
      page.bar(Page::coloured(shortened(name, 40), page.theme().text), share, figure, colourOfClass(colour));
  };
  for (const engine::Detection& each : answer.findings.detections)
    add(answer.titleOf(each.index), each.score, fmt::format("{:.3f}", each.score), each.index);
  for (const engine::RankedClass& each : answer.classes)
    add(answer.titleOf(each.index), each.score, fmt::format("{:.1f}%", 100 * each.score), each.index);
  for (std::int64_t person = 0; const engine::Pose& pose : answer.findings.poses) {
    for (std::size_t i = 0; i < pose.size() && pose[i].score; ++i) {
      const std::string name(engine::keypointName(pose.size(), i));
      add(name.empty() ? fmt::format("point {}", i) : name, *pose[i].score, fmt::format("{:.3f}", *pose[i].score),
          person);
    }
    ++person;
  }
}

void writeMemory(Page& page, const MemoryUse& memory) {
  page.section("Memory at its peak");
  for (const MemoryPurpose purpose : kMemoryPurposes) {
    if (memory[purpose] > 0) page.field(capitalised(std::string(nameOf(purpose))), sizeText(memory[purpose]));
  }
}

/// Each kind of operator links to the first of its kind.
void writePlainKernels(Page& page, const Model& plan) {
  std::map<std::string, std::vector<Location>> byKind;
  for (const Module& module : plan.modules()) {
    for (const InstrId instr : module.program()) {
      if (module[instr].plainKernel) byKind[instrName(module, instr)].push_back({module.id(), instr});
    }
  }
  page.section("On plain kernels, which are slow");
  for (const auto& [kind, instrs] : byKind)
    page.markupField(page.link(instrs.front(), kind), page.faint(counted(instrs.size(), "operator")));
}

}  // namespace

QString reportPage(const RunReport& report, const engine::Answer* answer, const Theme& theme) {
  Page page(theme);
  const engine::RunResult& result = report.result;
  if (report.generation) {
    page.code(join(report.generation->tokens, ", ", [](std::int64_t id) { return std::to_string(id); }), theme.text);
    page.paragraph(page.faint(engine::speedText(*report.generation) + ". What follows is of the last step."));
  }
  page.paragraph(
      QString("<b>%1 ms</b> ").arg(result.medianMilliseconds, 0, 'f', result.medianMilliseconds < 1 ? 3 : 1) +
      page.faint(fmt::format("on {} · {} · PassLens's own arena {}, {} in all", placementText(report), report.stage,
                             sizeText(result.arenaBytes), sizeText(result.memory.total()))));
  for (const Diagnostic& departure :
       std::span(result.departures).first(std::min(kMostListed, result.departures.size())))
    page.paragraph(page.faint("Not as planned: ") + page.link(departure.where, departure.message));
  for (std::size_t index = 0; index < std::min(kMostListed, result.unsupported.size()); ++index) {
    const Diagnostic& diagnostic = result.unsupported[index];
    page.paragraph(Page::coloured("Could not run ", theme.error) + page.link(diagnostic.where, diagnostic.message));
  }
  for (const std::string& notice : report.inputNotices) page.paragraph(page.faint(notice));
  // Labels that are not for a row of class scores are for the answer, which has its own notices.
  if (answer && answer->meaning.kind != engine::AnswerKind::None) {
    writeFindings(page, *answer);
  } else {
    for (const std::string& notice : report.labelNotices) page.paragraph(Page::coloured(notice, theme.error));
  }
  // The members of a group, such as a cache, come last, so that they do not bury the result.
  const engine::ClaimGroups<Output> groups(result.lowered, report.request.options.entry);
  std::vector<std::size_t> outputs(result.outputs.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  std::ranges::stable_partition(outputs, [&](std::size_t position) { return !groups.groupAt(position); });
  for (const std::size_t position : std::span(outputs).first(std::min(kMostListed, outputs.size())))
    writeOutput(page, report, position);
  if (std::max({result.departures.size(), result.unsupported.size(), result.outputs.size()}) > kMostListed) {
    page.paragraph(page.faint(fmt::format("Only the first {} are listed.", kMostListed)));
  }
  writeMemory(page, result.memory);
  writePlainKernels(page, result.lowered);
  return std::move(page).html();
}

}  // namespace passlens::views
