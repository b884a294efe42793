#include "app/commands/CommandLine.h"
#include "app/commands/ExtractOutput.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/extract/TensorFolder.h"

namespace passlens::app {
namespace {

template <class Claim>
void reportTensors(const Module& module, const std::vector<Id<Claim>>& claims, std::span<const Tensor> values,
                   const std::filesystem::path& folder, Report& report) {
  constexpr bool kIsInput = std::is_same_v<Claim, Input>;
  Json& list = report.json[kIsInput ? "inputs" : "outputs"] = Json::array();
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Claim& claim = module[claims[i]];
    const TensorSpec& spec = values.empty() ? static_cast<const TensorSpec&>(claim) : values[i];
    const std::string file = engine::tensorFile(folder, kIsInput ? engine::Side::Input : engine::Side::Output, i);
    list.push_back(tensorJson(claim.name, spec));
    list.back()["file"] = values.empty() ? Json() : Json(file);
    report.text += fmt::format("  {} {}  {}  {}\n", kIsInput ? "input" : "output", i, specText(spec),
                               displayName(module, claims[i]));
  }
}

struct ExtractCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  std::vector<std::string> operators;
  std::optional<std::uint32_t> subgraph;
  std::vector<std::string> from;
  std::vector<std::string> to;
  OutputOptions output;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    CLI::Option* byIndex = addRepeatable(command, "--ops", operators, "Indices and labels: 3-9,12,20-,I40");
    command.add_option("--subgraph", subgraph, "The one that --ops counts in")->needs(byIndex);
    addRepeatable(command, "--from", from, "A tensor to start at: its name, %7, or #3 for that operator's result")
        ->excludes(byIndex);
    addRepeatable(command, "--to", to, "A tensor to end at")->excludes(byIndex);
    addOutputOptions(command, output);
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
  }

  void run(Report& report) const {
    require(!operators.empty() || !from.empty() || !to.empty(),
            "say what to extract, with --ops, or with --from and --to");
    const Model model = openModel(source);
    const engine::Destination destination = destinationOf(output, source);
    const PreparedRun prepared = prepareRun(stage, inputs, model);
    const engine::Timeline timeline = runTimeline(stage, model, "none", prepared.pipeline);
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const Model& whole = finalStage(timeline);

    const ModuleId module{subgraph.value_or(prepared.run.entry.value)};
    const engine::Selection selection = operators.empty()
                                            ? engine::selectBetween(whole, from, to)
                                            : engine::selectOperators(whole, module, join(operators, ","));
    const engine::Excerpt excerpt = engine::extract(whole, selection, prepared.inputs, prepared.run, caller().stop);
    std::vector<std::string> notices = excerpt.notices;
    std::ranges::move(engine::saveExcerpt(excerpt, destination), std::back_inserter(notices));
    reportExcerpt(excerpt, whole, destination, notices, report);
  }
};

}  // namespace

void addOutputOptions(CLI::App& command, OutputOptions& output) {
  command.add_option("-o,--output", output.model, "A .tflite, .circle or .coco file")->required();
  command.add_option("--output-dir", output.data, "Gets input_N.npy and output_N.npy (default: NAME_data beside it)");
  command.add_flag("--force", output.force, "Replace those files if they exist");
}

engine::Destination destinationOf(const OutputOptions& output, const ModelOptions& source) {
  engine::Destination destination{output.model, output.data, source.path, output.force};
  if (output.data.empty()) destination.data = engine::dataFolderFor(destination.model);
  engine::checkDestination(destination);
  return destination;
}

void reportExcerpt(const engine::Excerpt& excerpt, const Model& source, const engine::Destination& destination,
                   std::span<const std::string> notices, Report& report) {
  std::ranges::for_each(notices, notice);
  const Module& from = source[excerpt.part.module];
  const std::size_t operators = statisticsOf(excerpt.model).instrs;
  report.json.update({{"file", destination.model.string()},
                      {"data", destination.data.string()},
                      {"operators", operators},
                      {"subgraph", from.id().value},
                      {"kept", Json::array()},
                      {"notices", std::vector(notices.begin(), notices.end())}});
  for (const InstrId instr : excerpt.part.instrs)
    report.json["kept"].push_back({{"operator", instrName(from, instr)}, {"origins", from[instr].origins}});
  report.text += fmt::format("saved {} with {}, and its values in {}\n", printable(destination.model.string()),
                             counted(operators, "operator"), printable(destination.data.string()));
  const Module& module = excerpt.model[{0}];
  reportTensors(module, module.inputs(), excerpt.inputs, destination.data, report);
  reportTensors(module, module.outputs(), excerpt.outputs, destination.data, report);
}

void addExtractCommand(CommandLine& line) {
  line.add<ExtractCommand>("extract", "Save some operators as a model, with their inputs and outputs");
}

}  // namespace passlens::app
