#include "app/commands/InfoNeeds.h"

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Text.h"
#include "engine/facts/RuntimeNeeds.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

constexpr std::size_t kMostNamedInText = 8;

Json operatorsJson(const Model& model, std::span<const Location> instrs) {
  Json list = Json::array();
  for (const Location& where : instrs) {
    const InstrId instr = where.entity.as<Instr>();
    list.push_back({{"subgraph", where.module.value},
                    {"entity", label(instr)},
                    {"operator", instrName(model[where.module], instr)},
                    {"origins", model[where.module][instr].origins}});
  }
  return list;
}

std::string operatorsText(const Model& model, std::span<const Location> instrs) {
  const std::string named =
      join(instrs.first(std::min(kMostNamedInText, instrs.size())), ", ", [&](const Location& where) {
        const InstrId instr = where.entity.as<Instr>();
        return fmt::format("{} {}{}", instrName(model[where.module], instr),
                           where.module.value ? fmt::format("{}:", where.module.value) : "",
                           views::instrTag(model[where.module], instr));
      });
  return named +
         (instrs.size() > kMostNamedInText ? fmt::format(" and {} more", instrs.size() - kMostNamedInText) : "");
}

Json releaseJson(const std::optional<Release>& release) {
  return release && release != Release() ? Json(release->text()) : Json();
}

}  // namespace

void reportModelNotes(const Model& model, Report& report) {
  const DecodedMetadata notes = decodeMetadata(model, ModuleId{0});
  for (const auto& [key, value] : {std::pair("name", notes.name),
                                   {"version", notes.version},
                                   {"author", notes.author},
                                   {"license", notes.license},
                                   {"description", notes.description}}) {
    if (value.empty()) continue;
    report.text += fmt::format("  {:11} {}\n", key, value);
    report.json["notes"][key] = value;
  }
}

void reportArgMeaning(const ArgNotes& notes, const engine::OutputRole& role, Json& json, std::string& text) {
  if (!role.name.empty()) {
    text += fmt::format("{:12}{}\n", "", role.text());
    json["meaning"] = {
        {"role", role.name}, {"from", nameOf(role.basis)}, {"guess", role.basis == engine::Basis::Shapes}};
  }
  for (const std::string& line : engine::notesText(notes)) text += fmt::format("{:12}{}\n", "", line);
  for (const auto& [key, value] : {std::pair("name", notes.name),
                                   {"description", notes.description},
                                   {"labels", notes.labelFile},
                                   {"box_order", notes.boxOrder}}) {
    if (!value.empty()) json["notes"][key] = value;
  }
  if (notes.normalisation) {
    json["notes"]["mean"] = notes.normalisation->mean;
    json["notes"]["std"] = notes.normalisation->deviation;
  }
  if (notes.sampleRate > 0) json["notes"]["sample_rate"] = notes.sampleRate;
  if (notes.threshold) json["notes"]["threshold"] = *notes.threshold;
}

void reportRuntimeNeeds(const Model& model, Report& report) {
  const engine::RuntimeNeeds needs = engine::runtimeNeedsOf(model);
  report.json.update({{"least_runtime", releaseJson(needs.leastRuntime())},
                      {"stated_runtime", releaseJson(needs.statedRuntime)},
                      {"operator_versions", Json::array()},
                      {"flex", Json::array()},
                      {"hybrid_operators", operatorsJson(model, needs.hybrids)},
                      {"float_islands", Json::array()}});
  std::string& text = report.text;
  if (needs.leastRuntime()) text += fmt::format("\nleast runtime: TensorFlow Lite {}\n", needs.leastRuntimeText());
  for (const auto& [kind, version, count, release] : needs.versions) {
    text += fmt::format("  {:6} {:28} version {:<3} {}\n", count, nameOf(kind), version,
                        release == Release() ? "not in TensorFlow Lite" : "since " + release.text());
    report.json["operator_versions"].push_back(
        {{"operator", nameOf(kind)}, {"version", version}, {"count", count}, {"since", releaseJson(release)}});
  }
  for (const auto& [operators, cure] : needs.flex) {
    text += fmt::format("\nFlex operators: {}\n  {}\n", join(operators, ", "), cure);
    report.json["flex"].push_back({{"operators", operators}, {"cure", cure}});
  }
  if (!needs.hybrids.empty()) {
    text += fmt::format("\n{}, with integer weights but float inputs and results:\n  {}\n",
                        counted(needs.hybrids.size(), "hybrid operator"), operatorsText(model, needs.hybrids));
  }
  const std::size_t islands = needs.floatIslands.size();
  if (islands > 0)
    text += fmt::format("\n{}, between a Dequantize and a Quantize:\n", counted(islands, "float island"));
  for (std::size_t i = 0; i < islands; ++i) {
    if (i < kMostNamedInText) text += fmt::format("  {}\n", operatorsText(model, needs.floatIslands[i]));
    report.json["float_islands"].push_back({{"instructions", operatorsJson(model, needs.floatIslands[i])}});
  }
  if (islands > kMostNamedInText)
    text += fmt::format("  and {} more, which --json lists\n", islands - kMostNamedInText);
}

}  // namespace passlens::app
