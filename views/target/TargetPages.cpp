#include "views/target/TargetPages.h"

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/support/Text.h"
#include "engine/target/TargetText.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

void writeRejections(Page& page, const Model& model, std::span<const engine::Rejection> group) {
  constexpr std::size_t kMostLinks = 40;
  const engine::Rejection& first = group.front();
  QString line = "<b>" + escaped(instrName(model[first.instr.module], first.instr.entity.as<Instr>())) + "</b>";
  for (const engine::Rejection& each : group.first(std::min(group.size(), kMostLinks)))
    line += ' ' + page.link(each.instr, instrTag(model[each.instr.module], each.instr.entity.as<Instr>()));
  if (group.size() > kMostLinks) line += page.faint(fmt::format(" and {} more", group.size() - kMostLinks));
  line += "<br>" + Page::coloured(first.reason, page.theme().error);
  if (!first.cure.empty()) line += "<br>" + page.faint("Cure: ") + escaped(first.cure);
  page.paragraph(line);
}

void writeArena(Page& page, const engine::TargetReport& report) {
  constexpr std::size_t kMostTensorsShown = 5;
  if (!report.figures.contains("arena_bytes") || (report.arenaParts.empty() && !report.peak)) return;
  const auto addBar = [&, all = report.figures.at("arena_bytes")](const QString& key, std::uint64_t bytes) {
    page.bar(key, static_cast<double>(bytes) / all, sizeText(bytes), page.theme().accent);
  };
  page.section("What fills the arena");
  for (const auto& [name, bytes] : report.arenaParts) addBar(page.faint(name), bytes);
  if (!report.peak) return;
  const Module& module = report.model[report.peak->instr.module];
  page.paragraph(page.faint("The tensors take most at ") +
                 page.link(report.peak->instr, describe(module, report.peak->instr.entity)));
  const std::span objects = report.peak->objects;
  for (const auto& [object, bytes] : objects.first(std::min(objects.size(), kMostTensorsShown)))
    addBar(page.link(object, compactSpec(module[object.entity.as<Object>()])), bytes);
}

}  // namespace

QString rejectionsPage(const engine::TargetReport& report, std::span<const std::string> notes, const Theme& theme) {
  constexpr std::size_t kMostGroupsShown = 200;
  Page page(theme);
  page.title(report.summary(), engine::runtimeText(report), report.takesAll ? theme.text : theme.error);
  if (!report.runs && report.rejected.empty()) page.paragraph(Page::coloured(report.failure, theme.error));
  for (const std::span<const std::string> some : {notes, std::span<const std::string>(report.notes)}) {
    for (const std::string& note : some) page.paragraph(escaped(capitalised(note) + '.'));
  }
  page.section("Rejected");
  const auto groups = engine::groupedRejections(report);
  for (const auto& group : std::span(groups).first(std::min(groups.size(), kMostGroupsShown)))
    writeRejections(page, report.model, group);
  if (groups.size() > kMostGroupsShown) page.paragraph(page.faint("The cards give the reasons for the others."));
  page.section("Op resolver");
  if (report.runs && !report.opResolver.empty()) page.paragraph("<pre>" + escaped(report.opResolver) + "</pre>");
  return std::move(page).html();
}

QString figuresPage(const engine::TargetReport& report, const Theme& theme) {
  Page page(theme);
  page.section("On " + report.target.title());
  page.field("partitions", engine::partitionsText(report));
  page.field("transfers", engine::transfersText(report));
  for (const auto& [name, value] : report.figures) {
    const auto [title, amount] = engine::figureText(name, value);
    page.field(title, amount);
  }
  writeArena(page, report);
  return std::move(page).html();
}

}  // namespace passlens::views
