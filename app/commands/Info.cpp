#include <algorithm>

#include "app/commands/CommandLine.h"
#include "app/commands/InfoNeeds.h"
#include "app/commands/Listings.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/formats/Archive.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

template <class Claim>
Json reportArgs(const Module& module, const std::vector<Id<Claim>>& ids, std::string_view role,
                std::span<const ArgNotes> notes, std::span<const engine::OutputRole> meanings, std::string& text) {
  Json list = Json::array();
  for (const Id<Claim> id : ids) {
    const View& arg = module[id];
    text += fmt::format("  {} {}  {}  {}", role, list.size(), specText(arg), displayName(module, id));
    text += arg.isQuantized() ? fmt::format("  (scale {}, zero point {})\n", arg.scale(), arg.zeroPoint()) : "\n";
    const std::size_t position = list.size();
    reportArgMeaning(notes[position], meanings.empty() ? engine::OutputRole() : meanings[position],
                     list.emplace_back(tensorJson(arg.name, arg)), text);
  }
  return list;
}

Json reportModule(const Model& model, const Module& module, bool tellsMeanings, std::string& text) {
  const std::map<std::string, std::size_t> counts = operatorCounts(module);
  const std::size_t operators = module.program().size();
  const std::size_t tensors = module.all<Object>().size();
  text += fmt::format("\nsubgraph {}{}: {}, {}\n", module.id().value,
                      module.name().empty() ? "" : " " + quote(module.name()), counted(operators, "operator"),
                      counted(tensors, "tensor"));
  Json json{{"name", module.name()}, {"operators", operators}, {"tensors", tensors}};
  const DecodedMetadata notes = decodeMetadata(model, module.id());
  const auto meanings = tellsMeanings ? engine::outputRolesOf(model, module.id()) : std::vector<engine::OutputRole>();
  json["inputs"] = reportArgs(module, module.inputs(), "input ", notes.inputs, {}, text);
  json["outputs"] = reportArgs(module, module.outputs(), "output", notes.outputs, meanings, text);
  json["operator_counts"] = counts;

  const std::map<std::string, std::size_t> titled = views::withCompositesNamed(counts, module);
  std::vector<std::pair<std::string, std::size_t>> byCount(titled.begin(), titled.end());
  std::ranges::stable_sort(byCount, std::greater(), &std::pair<std::string, std::size_t>::second);
  for (const auto& [name, count] : byCount) text += fmt::format("  {:6} {}\n", count, name);
  return json;
}

template <class Claim>
Json entriesJson(const std::vector<Signature::Entry<Claim>>& entries, const std::vector<Id<Claim>>& args) {
  Json list = Json::array();
  for (const auto& [name, arg] : entries)
    list.push_back({{"name", name}, {"position", std::ranges::find(args, arg) - args.begin()}});
  return list;
}

void reportAttachments(const Model& model, Report& report) {
  const ModelInfo& info = model.info();
  for (const char* key : {"signatures", "metadata", "files"}) report.json[key] = Json::array();
  const auto nameOfEntry = [](const auto& entry) { return printable(entry.name); };
  for (const Signature& signature : info.signatures) {
    if (signature.module.value >= model.modules().size()) continue;
    const Module& module = model[signature.module];
    report.text +=
        fmt::format("signature    {}: subgraph {}, ({}) -> ({})\n", quote(signature.key), signature.module.value,
                    join(signature.inputs, ", ", nameOfEntry), join(signature.outputs, ", ", nameOfEntry));
    report.json["signatures"].push_back({{"key", signature.key},
                                         {"subgraph", signature.module.value},
                                         {"inputs", entriesJson(signature.inputs, module.inputs())},
                                         {"outputs", entriesJson(signature.outputs, module.outputs())}});
  }
  for (bool hasNotes = false; const Metadata& entry : info.metadata) {
    report.text += fmt::format("metadata     {} ({})\n", quote(entry.name), sizeText(entry.data.size()));
    report.json["metadata"].push_back({{"name", entry.name}, {"bytes", entry.data.size()}});
    if (entry.name == "TFLITE_METADATA" && !std::exchange(hasNotes, true)) reportModelNotes(model, report);
  }
  for (const ArchiveEntry& entry : listArchive(info.archive)) {
    report.text += fmt::format("packed file  {} ({})\n", quote(entry.name), sizeText(entry.size));
    report.json["files"].push_back({{"name", entry.name}, {"bytes", entry.size}});
  }
}

struct InfoCommand {
  ModelOptions source;
  bool listsOperators = false;
  bool listsTensors = false;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    command.add_flag("--operators", listsOperators, "List every operator");
    command.add_flag("--tensors", listsTensors, "List every tensor");
  }

  void run(Report& report) const {
    const auto [model, members] = openFile(source);
    const ModelInfo& info = model.info();
    const ModelStatistics statistics = statisticsOf(model);
    report.json.update({{"format", nameOf(info.format)},
                        {"description", info.description},
                        {"file_bytes", info.fileBytes},
                        {"weight_bytes", statistics.weightBytes},
                        {"macs", statistics.macs},
                        {"members", members}});
    report.text = fmt::format("format       {}, {}\nweights      {}\nMACs         {}\n", nameOf(info.format),
                              sizeText(info.fileBytes), sizeText(statistics.weightBytes), countText(statistics.macs));
    if (!info.description.empty()) report.text += fmt::format("description  {}\n", printable(info.description));
    if (!members.empty()) report.text += fmt::format("members      {}\n", join(members, ", ", quote));
    reportAttachments(model, report);
    report.json["subgraphs"] = Json::array();
    const std::vector<Diagnostic> diagnostics = verify(model);
    const bool isSound = !hasErrors(diagnostics);
    const std::vector<ModuleId> entries = engine::entriesOf(model);
    for (const Module& module : model.modules()) {
      const bool tellsMeanings = isSound && std::ranges::count(entries, module.id()) > 0;
      Json& json = report.json["subgraphs"].emplace_back(reportModule(model, module, tellsMeanings, report.text));
      if (listsOperators) json["operator_list"] = listOperators(model, module.id(), report.text);
      if (listsTensors) json["tensor_list"] = listTensors(model, module.id(), report.text);
    }
    if (isSound) reportRuntimeNeeds(model, report);

    reportDiagnostics(diagnostics, report);
    throwIfErrors(diagnostics);
  }
};

}  // namespace

void addInfoCommand(CommandLine& line) { line.add<InfoCommand>("info", "Summarise a model and list its faults"); }

}  // namespace passlens::app
