#include "engine/quantize/Quantize.h"

#include <chrono>

#include "app/commands/CommandLine.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "app/commands/Targets.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/UserText.h"
#include "passes/saving/SaveStage.h"
#include "views/text/QuantizeText.h"

namespace passlens::app {
namespace {

namespace quantize = engine::quantize;

Json outputErrorsJson(std::span<const engine::OutputError> outputs) {
  Json list = Json::array();
  for (const engine::OutputError& output : outputs) {
    list.push_back({{"subgraph", output.entry.value},
                    {"name", output.name},
                    {"runs", output.runs},
                    {"sqnr_db", engine::compare::finiteSqnr(output.error.sqnr())},
                    {"lowest_sqnr_db", engine::compare::finiteSqnr(output.lowestSqnr())},
                    {"max_error", engine::compare::finiteError(output.error.maxError())},
                    {"same_top_class", output.sameTopClass ? Json(*output.sameTopClass) : Json()}});
  }
  return list;
}

Json candidateJson(const quantize::Workshop& workshop, const quantize::Candidate& candidate) {
  Json json{{"bytes", candidate.bytes},
            {"share", static_cast<double>(candidate.bytes) / static_cast<double>(workshop.sourceBytes())},
            {"sqnr_db", candidate.sqnr},
            {"outputs", outputErrorsJson(candidate.outputs)},
            {"estimated_time", candidate.estimate.time},
            {"precisions", Json::object()},
            {"recipe", Json::parse(quantize::recipeText(candidate.recipe))},
            {"pipeline", candidate.recipe.pipeline()}};
  if (candidate.score) json["metric"] = *candidate.score;
  for (const auto& [precision, count] : views::precisionCounts(workshop, candidate))
    json["precisions"][std::string(nameOf(precision))] = count;
  return json;
}

Json quantizeJson(const quantize::QuantizeReport& result) {
  const quantize::Workshop& workshop = *result.workshop;
  Json json = candidateJson(workshop, result.chosen);
  json.update({{"goal_met", result.shortfalls.empty()},
               {"shortfalls", result.shortfalls},
               {"source_bytes", workshop.sourceBytes()},
               {"backend", nameOf(runtime::defaultBackend())},
               {"calibration_inputs", workshop.dataset().calibration.size()},
               {"held_back", Json::array()},
               {"exceptions", Json::array()},
               {"frontier", Json::array()},
               {"changed_operators", result.departures ? Json(*result.departures) : Json()},
               {"target", nullptr},
               {"notes", result.notes}});
  for (const quantize::Example& example : workshop.dataset().heldBack) json["held_back"].push_back(example.name);
  for (const quantize::Exception& exception : result.exceptions) {
    std::set<passes::quantize::FileIndex> indices;
    for (const Location& instr : exception.instrs) {
      if (const auto index = passes::quantize::fileIndexOf(workshop.choices().stage, instr)) indices.insert(*index);
    }
    json["exceptions"].push_back({{"operators", passes::quantize::indicesText(indices)},
                                  {"precision", nameOf(exception.precision)},
                                  {"gain_db", exception.decibelsGained},
                                  {"added_bytes", std::llround(exception.bytesAdded)},
                                  {"added_time", exception.timeAdded},
                                  {"measured", exception.isMeasured}});
  }
  for (const quantize::Candidate& point : result.frontier) json["frontier"].push_back(candidateJson(workshop, point));
  if (result.trial) {
    json["target"] = targetJson(result.trial->report);
    json["target"]["outputs"] = outputErrorsJson(result.trial->outputs);
  }
  return json;
}

/// Counts of inputs come at most once a second.
quantize::Progress progressForCaller() {
  return [tell = caller().progress, last = std::chrono::steady_clock::now()](const std::string& activity) mutable {
    const auto now = std::chrono::steady_clock::now();
    if (activity.find(": input ") != std::string::npos && now - last < std::chrono::seconds(1)) return;
    last = now;
    tell(activity);
  };
}

struct QuantizeCommand {
  ModelOptions source;
  StageOptions stage{.device = {.threads = quantize::usualThreads()}};
  InputOptions inputs;
  TargetOptions targetOptions;
  std::optional<std::string> mostSize;
  std::optional<double> leastSqnr;
  std::optional<std::string> inputType, outputType;
  std::size_t mostInputs = quantize::kUsualMostInputs;
  bool integersOnly = false;
  bool trustsRandom = false;
  bool tracesFrontier = false;
  bool isQuiet = false;
  std::string recipe, savedRecipe, startFrom, output;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addInputOptions(command, inputs);
    command.get_option("--input-dir")->description("The inputs to calibrate on: pictures, .npy or .npz files");
    command.add_option("--max-inputs", mostInputs, "Use no more of them")
        ->check(CLI::Range(std::size_t{2}, std::size_t{1'000'000}))
        ->capture_default_str();
    command.add_flag("--random-ranges", trustsRandom, "Calibrate on random values where no input is given");
    command.add_option("--signature", stage.signature, "The entry point that the inputs are for");
    addRepeatable(command, "--shape", stage.shapes, "NAME=1,224,224,3: the shape to calibrate a dynamic input at");
    command.add_option("--max-size", mostSize, "Bytes, or a share of the source such as 0.3");
    command.add_option("--min-sqnr", leastSqnr, "Decibels that every output must keep")
        ->check(CLI::Range(-999.0, 999.0));
    command.add_flag("--integers-only", integersOnly, "Leave no operator in float");
    command.add_option("--input-type", inputType, "float32 (default), int8, uint8, int16, or integers of either width");
    command.add_option("--output-type", outputType, "Likewise");
    addTargetOptions(command, targetOptions);
    addRepeatable(command, "--disable", stage.disabled, "Leave out a pass, such as equalize-channels")->delimiter(',');
    CLI::Option* applied = command.add_option("--recipe", recipe, "Apply this recipe, and search for none");
    command.add_option("--start-from", startFrom, "Keep the choices of this quantised version where they do no harm")
        ->excludes(applied);
    command.add_option("--save-recipe", savedRecipe, "Write the choices as JSON, even if the goal is missed");
    command.add_flag("--frontier", tracesFrontier, "Also list good models of other sizes");
    command
        .add_option("--threads", stage.device.threads, "The result is the same for any number (default: all, up to 8)")
        ->check(CLI::Range(1, 1024));
    command.add_flag("--quiet", isQuiet, "Show neither progress nor the new versions of operators");
    command.add_option("-o,--output", output, "Save the result as .tflite or .circle, if it meets the goal");
  }

  /// A typing error should not show only after minutes of work.
  void checkDestinations() const {
    require(output.empty() || output.ends_with(".tflite") || output.ends_with(".circle"),
            "{} must end in .tflite or .circle", printable(output));
    for (const std::filesystem::path path : {output, savedRecipe}) {
      if (path.empty()) continue;
      requireNotTheModel(path, source);
      require(is_directory(absolute(path).parent_path()), "there is no folder {}",
              printable(path.parent_path().string()));
    }
  }

  quantize::QuantizeRequest makeRequest() const {
    quantize::QuantizeRequest request{openModel(source)};
    const Model& model = request.model;
    StageOptions own = stage;
    request.target = takeTarget(targetOptions, own);
    const passes::PipelineOptions options = pipelineOptionsOf(own, model);
    require(options.entry.value < model.modules().size(), "the model has no subgraph to quantise");
    InputOptions beside = inputs;
    request.inputs = {engine::InputSets{std::exchange(beside.folder, {}), inputs.heldSets}, options.entry,
                      inputSourcesOf(beside, model, options), mostInputs, trustsRandom};
    for (const auto& [key, sets] : caller().inputSets) {
      if (!key.empty()) request.inputs.setsByEntry[passes::signatureNamed(model, key).module].held = sets;
    }
    if (mostSize) request.goal.mostBytes = quantize::parseSize(*mostSize, quantize::sourceBytesOf(model));
    request.goal.leastSqnr = leastSqnr;
    request.goal.metric = caller().metric;
    request.integersOnly = integersOnly;
    if (inputType) request.inputType = passes::quantize::interfaceTypeNamed(*inputType);
    if (outputType) request.outputType = passes::quantize::interfaceTypeNamed(*outputType);
    request.disabled = stage.disabled;
    if (!recipe.empty()) request.recipe = quantize::loadRecipe(recipe);
    if (!startFrom.empty()) request.startFrom = openModel({startFrom});
    request.tracesFrontier = tracesFrontier;
    const bool isCircle = output.empty() ? model.info().format == FileFormat::Circle : output.ends_with(".circle");
    request.format = isCircle ? FileFormat::Circle : FileFormat::Tflite;
    request.threads = stage.device.threads;
    return request;
  }

  void run(Report& report) const {
    checkDestinations();
    const quantize::QuantizeReport result =
        quantize::quantizeModel(makeRequest(), isQuiet ? quantize::Progress() : progressForCaller(), caller().stop);
    report.text = views::quantizeText(result);
    report.json.update(quantizeJson(result));
    report.json["saved"] = false;
    if (!savedRecipe.empty()) writeFile(savedRecipe, quantize::recipeText(result.chosen.recipe));
    if (!result.shortfalls.empty()) {
      throw CheckFailed(fmt::format("{}: {}",
                                    output.empty() ? "the goal is not met" : printable(output) + " is not written",
                                    join(result.shortfalls, "; ")));
    }
    report.model = result.chosen.model;
    if (output.empty()) return;
    const std::vector<std::string> changes = passes::saveStage(result.chosen.model, output, caller().stop);
    if (!isQuiet) std::ranges::for_each(changes, notice);
    report.json["saved"] = true;
  }
};

}  // namespace

void addQuantizeCommand(CommandLine& line) {
  line.add<QuantizeCommand>("quantize", "Make a smaller model that stays faithful on your inputs");
}

}  // namespace passlens::app
