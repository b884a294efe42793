#include <algorithm>

#include "app/commands/CommandLine.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/formats/Files.h"
#include "core/ir/GlobalData.h"
#include "core/ir/Lifetimes.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/emit/Project.h"

namespace passlens::app {
namespace {

Json labelsJson(const std::vector<BagId>& bags) {
  Json list = Json::array();
  for (const BagId bag : bags) list.push_back(label(bag));
  return list;
}

Json phasesJson(const Module& module) {
  const auto backendJson = [](std::optional<BackendId> backend) { return backend ? Json(nameOf(*backend)) : Json(); };
  Json phases = Json::array();
  for (const BlockId block : module.blocks()) {
    Json instrs = Json::array();
    for (const InstrId id : module.instrs(block)) {
      Json& instr = instrs.emplace_back(Json{{"id", label(id)},
                                             {"operator", instrName(module, id)},
                                             {"origins", module[id].origins},
                                             {"reads", labelsJson(bagsRead(module, id))},
                                             {"writes", labelsJson(bagsWritten(module, id))}});
      if (module[id].group) instr["group"] = label(module[id].group);
      if (module[id].plainKernel) instr["plain_kernel"] = true;
      if (!module[id].fallbackReason.empty()) instr["reason"] = module[id].fallbackReason;
      for (const PackedOperand& operand : module[id].packed) {
        instr["packed"].push_back(
            {{"name", operand.name}, {"data_offset", operand.dataOffset}, {"bytes", operand.data.size()}});
      }
    }
    phases.push_back(
        {{"id", label(block)}, {"backend", backendJson(module[block].backend)}, {"instructions", std::move(instrs)}});
  }
  return phases;
}

Json arenasJson(const Module& module) {
  Json arenas = Json::array();
  const std::vector<Lifetime> all = arenaLifetimes(module);
  for (const BackendId backend : allBackends()) {
    std::vector<Lifetime> owned;
    Json placed = Json::array();
    for (const Lifetime& lifetime : all) {
      const std::optional<ArenaSlot>& slot = module[lifetime.bag].slot;
      if (!slot || slot->backend != backend) continue;
      owned.push_back(lifetime);
      placed.push_back({{"bag", label(lifetime.bag)},
                        {"offset", slot->offset},
                        {"bytes", lifetime.bytes},
                        {"first", lifetime.first},
                        {"last", lifetime.last}});
    }
    if (owned.empty()) continue;
    arenas.push_back({{"backend", nameOf(backend)},
                      {"bytes", arenaBytes(module, backend)},
                      {"peak_live_bytes", peakLiveBytes(owned)},
                      {"slots", std::move(placed)}});
  }
  return arenas;
}

template <class Claim>
Json argsJson(const GlobalData& globalData, const Module& module, const std::vector<Id<Claim>>& ids) {
  Json list = Json::array();
  for (const Id<Claim> id : ids) {
    const Arg& arg = module[id];
    require(arg.offsets.has_value(), "the pipeline must end with global-data-generation");
    list.emplace_back(tensorJson(arg.name, arg))
        .update({{"bag", label(arg.bag)},
                 {"name_offset", *globalData.name_offset(module.id(), id)},
                 {"dims_offset", *globalData.dims_offset(module.id(), id)}});
  }
  return list;
}

Json moduleJson(const GlobalData& globalData, const Module& module) {
  Json constants = Json::array();
  for (const BagId id : module.all<Bag>()) {
    const std::optional<std::uint64_t> offset = globalData.data_offset(module.id(), id);
    if (!offset) continue;
    constants.push_back({{"bag", label(id)},
                         {"name", displayName(module, id)},
                         {"type", nameOf(module[id].type)},
                         {"data_offset", *offset},
                         {"bytes", module[id].data.size()}});
  }
  return {{"name", module.name()},
          {"inputs", argsJson(globalData, module, module.inputs())},
          {"outputs", argsJson(globalData, module, module.outputs())},
          {"constants", std::move(constants)},
          {"phases", phasesJson(module)},
          {"arenas", arenasJson(module)}};
}

struct EmitCommand {
  ModelOptions source;
  StageOptions stage;
  std::string output, folder, name;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    command.add_option("-o,--output", output, "NAME gives NAME.bin and NAME.json");
    CLI::Option* cpp = command.add_option("--cpp", folder, "Write C++ that needs no interpreter into this folder")
                           ->excludes("--output");
    command.add_option("--name", name, "Of its namespace and its files (default: after the model's file)")->needs(cpp);
  }

  void run(Report& report) const {
    require(!output.empty() || !folder.empty(), "give -o NAME for the blob and its map, or --cpp FOLDER for C++");
    folder.empty() ? writeBlob(report) : writeCpp(report);
  }

  void writeCpp(Report& report) const {
    const Model model = openModel(source);
    const passes::PipelineOptions options = pipelineOptionsOf(stage, model);
    const engine::Timeline timeline = runTimeline(stage, model, "optimize", options);
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const engine::emitter::Program program = engine::emitter::writeProgram(timeline.result(), options, caller().stop);
    for (const Diagnostic& refusal : program.refusals) {
      report.json["unsupported"].push_back(
          {{"what", describe(program.lowered[program.entry], refusal.where.entity)}, {"reason", refusal.message}});
    }
    const std::string chosenName = name.empty() ? engine::emitter::projectNameFor(source.path) : name;
    const std::vector<engine::emitter::ProjectFile> files = projectFilesOf(program, chosenName);
    saveProject(files, folder);
    const std::uint64_t blobBytes = GlobalData(program.lowered).size();
    report.json.update({{"name", chosenName},
                        {"arena_bytes", program.arenaBytes},
                        {"state_bytes", program.stateBytes},
                        {"blob_bytes", blobBytes}});
    for (const engine::emitter::ProjectFile& file : files) report.json["files"].push_back(file.path);
    report.text = fmt::format("wrote {} for {} into {}\n{} GlobalData takes {}.\n", counted(files.size(), "file"),
                              chosenName, printable(folder), summaryOf(program), sizeText(blobBytes));
  }

  void writeBlob(Report& report) const {
    std::filesystem::path blobPath = output;
    require(blobPath.has_filename(), "{} is a folder; -o takes a name, such as net for net.bin and net.json",
            quote(output));
    if (blobPath.extension() != ".bin") blobPath += ".bin";
    const std::filesystem::path mapPath = std::filesystem::path(blobPath).replace_extension(".json");
    requireNotTheModel(blobPath, source);

    const engine::Timeline timeline = runTimeline(stage, openModel(source), "default");
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const Model& lowered = timeline.result();
    const GlobalData globalData(lowered);
    Json map{{"schema_version", kSchemaVersion},
             {"blob_bytes", globalData.size()},
             {"alignment", kGlobalDataAlignment},
             {"subgraphs", Json::array()}};
    for (const Module& module : lowered.modules()) map["subgraphs"].push_back(moduleJson(globalData, module));

    const Buffer blob = globalData.assemble();
    writeFile(blobPath, std::string_view(reinterpret_cast<const char*>(blob.data()), blob.size()));
    writeFile(mapPath, jsonText(map));
    report.json.update(map);
    report.text = fmt::format("wrote {} ({}) and {}\n", printable(blobPath.string()), sizeText(blob.size()),
                              printable(mapPath.string()));
  }
};

}  // namespace

void addEmitCommand(CommandLine& line) {
  line.add<EmitCommand>("emit", "Write the model as C++, or GlobalData with a map of the plan");
}

}  // namespace passlens::app
