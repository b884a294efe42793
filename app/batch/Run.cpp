#include <algorithm>

#include "app/batch/Common.h"
#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/ir/TensorValues.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/debugger/StageRun.h"
#include "views/inputs/InputSource.h"
#include "views/inputs/TopClasses.h"

namespace passlens::app {
namespace {

namespace fs = std::filesystem;

std::vector<Tensor> loadInputs(const Arguments& arguments, const Model& model, const passes::PipelineOptions& options) {
  const Module& entry = model[options.entry];
  std::vector<views::InputSource> sources(entry.inputs().size(), {.seed = arguments.seed});
  require(arguments.inputDir.empty() || fs::is_directory(arguments.inputDir), "there is no folder {}",
          printable(arguments.inputDir));
  for (std::size_t i = 0; !arguments.inputDir.empty() && i < sources.size(); ++i) {
    if (const fs::path file = fs::path(arguments.inputDir) / fmt::format("input_{}.npy", i); exists(file))
      sources[i].file = file;
  }
  for (const std::string& assignment : arguments.inputs) {
    const auto [position, file] = resolveInput(model, options.entry, assignment);
    require(!file.empty(), "{} names no file", quote(assignment));
    sources[position].file = file;
  }
  for (const auto& [position, shape] : options.inputShapes) sources[position].shape = shape;

  std::vector<Tensor> inputs;
  for (views::InputSource& source : sources) {
    if (!arguments.mean.empty() || !arguments.deviation.empty()) {
      source.normalisation = {arguments.mean.empty() ? std::vector{0.F} : arguments.mean,
                              arguments.deviation.empty() ? std::vector{1.F} : arguments.deviation};
    }
    const bool othersAreGiven = !arguments.inputDir.empty() || !arguments.inputs.empty();
    if (source.file.empty() && othersAreGiven)
      notice(describe(entry, entry.inputs()[inputs.size()]) + " is not given, so it is random");
    inputs.push_back(views::loadInput(model, options.entry, inputs.size(), source));
  }
  return inputs;
}

void reportOutputs(const Arguments& arguments, const Module& entry, const passes::RunResult& result, Report& report) {
  constexpr std::int64_t kPreviewed = 8;
  const std::vector<std::string> givenLabels =
      arguments.labels.empty() ? std::vector<std::string>() : parseLabels(readFile(arguments.labels).text());
  report.json["outputs"] = Json::array();
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    const Tensor& output = *result.outputs[i];
    Json json = tensorJson(entry[entry.outputs()[i]].name, output);
    report.text += fmt::format("output {}  {}  {}\n  {}\n", i, specText(output), displayName(entry, entry.outputs()[i]),
                               previewText(output, kPreviewed));
    const bool embedded = arguments.labels.empty() && entry.id().value == 0;
    for (const views::RankedClass& ranked :
         views::topClasses(output, embedded ? embeddedLabels(result.lowered, i) : givenLabels)) {
      report.text += fmt::format("  {:10.4f}  {:5}  {}\n", ranked.score, ranked.index, ranked.label);
      json["top_classes"].push_back({{"index", ranked.index},
                                     {"score", ranked.score},
                                     {"label", ranked.label.empty() ? Json() : Json(ranked.label)}});
    }
    report.json["outputs"].push_back(std::move(json));
  }
}

void reportProfile(const passes::RunResult& result, Report& report) {
  for (const auto& [where, milliseconds, kernel, start] : result.profile) {
    const Module& module = result.lowered[where.module];
    const InstrId instr = where.entity.as<Instr>();
    report.text += fmt::format("{:10.4f} ms {:>8} MACs  {:36} {}\n", milliseconds, countText(macsOf(module, instr)),
                               describe(module, instr), kernel);
    report.json["profile"].push_back({{"subgraph", where.module.value},
                                      {"entity", label(instr)},
                                      {"operator", instrName(module, instr)},
                                      {"origins", module[instr].origins},
                                      {"backend", nameOf(*module[instr].backend)},
                                      {"kernel", kernel},
                                      {"macs", macsOf(module, instr)},
                                      {"ms", milliseconds}});
  }
}

void saveOutputs(const fs::path& folder, const passes::RunResult& result) {
  std::error_code error;
  create_directories(folder, error);
  require(!error, "cannot create {}: {}", printable(folder.string()), error.message());
  for (std::size_t i = 0; i < result.outputs.size(); ++i)
    writeFile(folder / fmt::format("output_{}.npy", i), writeNpy(*result.outputs[i]));
}

}  // namespace

void runCommand(const Arguments& arguments, Report& report) {
  const Model model = openModel(arguments);
  const passes::PipelineOptions wanted = pipelineOptionsOf(arguments, model);
  if (wanted.entry.value >= model.modules().size())
    unsupported("the model has no subgraph, so there is nothing to run");
  std::vector<Tensor> inputs;
  try {
    inputs = loadInputs(arguments, model, wanted);
  } catch (const Error&) {
    throwIfErrors(verify(model));  // A fault of the model is the likelier cause.
    throw;
  }

  const passes::RunOptions options{.backend = wanted.backend,
                                   .entry = wanted.entry,
                                   .threads = arguments.threads,
                                   .repeat = arguments.repeat,
                                   .keepState = arguments.keepState,
                                   .profile = arguments.profile};
  const passes::Timeline timeline =
      passes::runPipeline(model, arguments.pipeline.value_or("default"), passes::pipelineOptionsFor(options, inputs));
  reportDiagnostics(timeline.stages.front().diagnostics, report);
  const passes::RunResult result = passes::runStage(timeline.result(), inputs, options);
  if (!arguments.outputDir.empty()) saveOutputs(arguments.outputDir, result);

  reportProfile(result, report);
  reportOutputs(arguments, result.lowered[options.entry], result, report);
  report.json.update(
      {{"median_ms", result.medianMilliseconds}, {"arena_bytes", result.arenaBytes}, {"placement", Json::object()}});
  for (const auto& [backend, count] : result.placement) report.json["placement"][nameOf(backend)] = count;
  report.text += fmt::format("{:.3f} ms{}; arena {}; {}\n", result.medianMilliseconds,
                             arguments.repeat > 1 ? fmt::format(" (median of {})", arguments.repeat) : "",
                             sizeText(result.arenaBytes), join(result.placement, ", ", [](const auto& entry) {
                               return fmt::format("{} on {}", entry.second, nameOf(entry.first));
                             }));
}

}  // namespace passlens::app
