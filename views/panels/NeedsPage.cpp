#include "views/panels/NeedsPage.h"

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/support/Text.h"

namespace passlens::views {
namespace {

constexpr std::size_t kMostLinked = 8;

QString operatorLinks(const Page& page, const Model& model, std::span<const Location> instrs) {
  QStringList links;
  for (const Location& where : instrs.first(std::min(kMostLinked, instrs.size()))) {
    const Module& module = model[where.module];
    const InstrId instr = where.entity.as<Instr>();
    links += page.link(where, instrName(module, instr) + ' ' + instrTag(module, instr));
  }
  if (instrs.size() > kMostLinked) links += page.faint(fmt::format("and {} more", instrs.size() - kMostLinked));
  return links.join(", ");
}

}  // namespace

void writeObstacles(Page& page, const Model& model, const engine::RuntimeNeeds& needs) {
  page.section("Flex operators");
  for (const auto& [operators, cure] : needs.flex)
    page.paragraph(Page::coloured(join(operators, ", "), page.theme().text) + "<br>" + page.faint(cure));
  if (!needs.hybrids.empty()) {
    page.section(counted(needs.hybrids.size(), "hybrid operator"));
    page.paragraph(operatorLinks(page, model, needs.hybrids));
    page.paragraph(page.faint("Integer weights, but float inputs and results."));
  }
  const std::span<const std::vector<Location>> islands = needs.floatIslands;
  if (islands.empty()) return;
  page.section(counted(islands.size(), "float island"));
  for (const std::vector<Location>& island : islands.first(std::min(kMostLinked, islands.size())))
    page.paragraph(operatorLinks(page, model, island));
  if (islands.size() > kMostLinked)
    page.paragraph(page.faint(fmt::format("and {} more", islands.size() - kMostLinked)));
  page.paragraph(
      page.faint("Floats between a Dequantize and a Quantize, which an integer-only runtime cannot compute."));
}

void writeVersions(Page& page, const engine::RuntimeNeeds& needs) {
  std::map<Release, std::vector<std::string>, std::greater<>> byRelease;
  for (const engine::OperatorVersion& each : needs.versions)
    byRelease[each.release].push_back(fmt::format("{} v{}", nameOf(each.kind), each.version));
  page.section("Operator versions");
  for (const auto& [release, operators] : byRelease) {
    page.paragraph(page.faint(release == Release() ? "Not in LiteRT: " : "Since " + release.text() + ": ") +
                   Page::coloured(join(operators, ", "), page.theme().text));
  }
}

void writeModelNotes(Page& page, const DecodedMetadata& notes) {
  page.section("Its metadata says");
  page.field("Name", notes.name);
  page.field("Version", notes.version);
  page.field("Author", notes.author);
  page.field("Licence", notes.license);
  if (!notes.description.empty()) page.paragraph(page.faint(notes.description));
}

}  // namespace passlens::views
