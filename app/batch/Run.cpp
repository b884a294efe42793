#include <algorithm>

#include "app/batch/Answers.h"
#include "app/batch/ProgramCommands.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/formats/FileMapping.h"
#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/Sounds.h"
#include "engine/inputs/TopClasses.h"
#include "engine/sequence/Generator.h"
#include "engine/session/ChromeTrace.h"
#include "engine/session/Session.h"
#include "engine/session/StageInterfaces.h"
#include "engine/session/SteadyProfile.h"
#include "engine/timeline/Stepping.h"

namespace passlens::app {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kPreviewed = 8;

/// Gives the rankings of their classes.
std::vector<engine::Ranking> reportOutputs(const engine::LabelChoice& labels, const Model& stage, ModuleId entryId,
                                           const engine::RunResult& result, Report& report) {
  const Module& entry = result.lowered[entryId];
  std::vector<engine::Ranking> rankings;
  report.json["outputs"] = Json::array();
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    const Tensor& output = *result.outputs[i];
    Json json = tensorJson(entry[entry.outputs()[i]].name, output);
    report.text += fmt::format("output {}  {}  {}\n  {}\n", i, specText(output), displayName(entry, entry.outputs()[i]),
                               previewText(output, kPreviewed));
    rankings.push_back(engine::topClasses(stage, entryId, i, output, labels));
    for (const engine::RankedClass& ranked : rankings.back().classes) {
      report.text += fmt::format("  {:10.4f}  {:5}  {}\n", ranked.score, ranked.index, ranked.label);
      json["top_classes"].push_back({{"index", ranked.index},
                                     {"score", ranked.score},
                                     {"label", ranked.label.empty() ? Json() : Json(ranked.label)}});
    }
    report.json["outputs"].push_back(std::move(json));
  }
  return rankings;
}

void reportProfile(const engine::RunResult& result, Report& report) {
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
                                      {"phase", label(module.position(instr)->block)},
                                      {"group", module[instr].group ? Json(label(module[instr].group)) : Json()},
                                      {"kernel", kernel},
                                      {"macs", macsOf(module, instr)},
                                      {"ms", milliseconds}});
  }
}

void reportPlacement(const engine::RunResult& result, const engine::RunOptions& options, Report& report) {
  report.json["fallbacks"] = Json::array();
  for (const Module& module : result.lowered.modules()) {
    for (const InstrId id : module.program()) {
      const Instr& instr = module[id];
      if (!instr.backend || instr.fallbackReason.empty()) continue;
      report.text +=
          fmt::format("{} runs on {}: {}\n", describe(module, id), nameOf(*instr.backend), instr.fallbackReason);
      report.json["fallbacks"].push_back({{"subgraph", module.id().value},
                                          {"entity", label(id)},
                                          {"operator", instrName(module, id)},
                                          {"origins", instr.origins},
                                          {"backend", nameOf(*instr.backend)},
                                          {"reason", instr.fallbackReason}});
    }
  }
  const auto onDevice =
      std::ranges::find_if(result.placement, [](const auto& entry) { return !usesHostMemory(entry.first); });
  if (onDevice == result.placement.end()) {
    if (options.lowering.device.float16 || !options.lowering.device.gpu.empty()) {
      notice(fmt::format("nothing ran on {}, so --float16 and --gpu had no effect",
                         runtime::backendChoicesText(runtime::deviceBackends())));
    }
    return;
  }
  const runtime::DeviceInfo device = runtime::registrationOf(onDevice->first).chosenDevice(options.lowering.device.gpu);
  report.text += fmt::format("{} device: {} ({})\n", nameOf(onDevice->first), printable(device.name), device.type);
  report.json["device"] = {{"name", device.name}, {"type", device.type}, {"software", device.software}};
}

void reportPlan(const engine::RunResult& result, Report& report) {
  const auto entryFor = [&](const Location& where) {
    const Module& module = result.lowered[where.module];
    const InstrId instr = where.entity.as<Instr>();
    return Json{{"subgraph", where.module.value},
                {"entity", label(instr)},
                {"operator", instrName(module, instr)},
                {"origins", module[instr].origins}};
  };
  Json& plain = report.json["plain_kernels"] = Json::array();
  std::map<std::string, std::size_t> plainCounts;
  for (const Module& module : result.lowered.modules()) {
    for (const InstrId instr : module.program()) {
      if (!module[instr].plainKernel) continue;
      plain.push_back(entryFor({module.id(), instr}));
      ++plainCounts[instrName(module, instr)];
    }
  }
  if (!plain.empty()) {
    const auto countText = [](const auto& entry) { return fmt::format("{} {}", entry.second, entry.first); };
    report.text += "plain kernels, for want of tuned ones: " + join(plainCounts, ", ", countText) + "\n";
  }
  Json& departures = report.json["departures"] = Json::array();
  for (const Diagnostic& departure : result.departures) {
    report.text += "not as planned: " + departure.message + "\n";
    departures.emplace_back(entryFor(departure.where))["message"] = departure.message;
  }
}

/// A range may overshoot on purpose, so one index that is found will do.
void noticeIdleAssignments(const Model& model, const passes::LoweringOptions& lowering) {
  if (lowering.byIndex.empty()) return;
  for (const Module& module : model.modules()) {
    const auto isAssigned = [&](std::int32_t index) { return lowering.byIndex.contains({module.id(), index}); };
    for (const InstrId instr : module.program()) {
      if (std::ranges::any_of(module[instr].origins, isAssigned)) return;
    }
  }
  notice("no operator that ran has an index that --assign names");
}

void reportWatched(const engine::RunOptions& options, const engine::RunResult& result, Report& report) {
  for (const Location& where : options.watch) {
    const auto found = result.watched.find(where);
    if (found == result.watched.end()) {
      notice(fmt::format("{} was not computed; try an earlier stage, such as --pipeline none", label(where.entity)));
      continue;
    }
    const std::string name = displayName(result.lowered[where.module], where.entity);
    report.text += fmt::format("{}  {}  {}\n  {}\n", label(where.entity), specText(found->second), name,
                               previewText(found->second, kPreviewed));
    report.json["watched"].push_back(tensorJson(name, found->second));
    report.json["watched"].back().update({{"subgraph", where.module.value}, {"entity", label(where.entity)}});
  }
}

void reportGeneration(const engine::Generation& generation, Report& report) {
  const double later = generation.laterTokenMilliseconds;
  report.json["generation"] = {{"tokens", generation.tokens},
                               {"steps", generation.steps},
                               {"first_token_ms", generation.firstTokenMilliseconds},
                               {"tokens_per_second", later > 0 ? Json(1e3 / later) : Json()}};
  const auto idText = [](std::int64_t id) { return std::to_string(id); };
  report.text += fmt::format("{}\n{}\n", join(generation.tokens, ",", idText), engine::speedText(generation));
}

void reportCarried(const engine::RunResult& result, Report& report) {
  if (result.carried.empty()) return;
  std::size_t inPlace = 0;
  for (const auto& [name, isInPlace] : result.carried) {
    report.json["carried"].push_back({{"name", name}, {"in_place", isInPlace}});
    inPlace += isInPlace;
  }
  report.text += fmt::format("{} carried, {} of them in place\n", counted(result.carried.size(), "output"), inPlace);
}

void saveOutputs(const fs::path& folder, const engine::RunResult& result) {
  std::error_code error;
  create_directories(folder, error);
  require(!error, "cannot create {}: {}", printable(folder.string()), error.message());
  for (std::size_t i = 0; i < result.outputs.size(); ++i)
    writeFile(folder / fmt::format("output_{}.npy", i), writeNpy(*result.outputs[i]));
  for (const auto& [where, value] : result.watched) {
    writeFile(folder / fmt::format("tensor_{}_{}.npy", where.module.value, where.entity.value), writeNpy(value));
  }
}

struct RunCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  AnswerOptions answers;
  std::string outputDir;
  std::string labels;
  std::vector<std::string> watched;
  int repeat = 1;
  bool keepState = false;
  bool profile = false;
  std::string trace;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
    addSequenceOptions(command, inputs.sequence);
    command.add_option("--output-dir", outputDir, "Gets output_0.npy, output_1.npy, ...");
    command.add_option("--labels", labels, "Class names, one per line");
    addAnswerOptions(command, answers);
    addRepeatable(command, "--watch", watched, "Also give this tensor: a name, %7, or #3 for that operator's result");
    command.add_option("--repeat", repeat, "Run this often, and report the median time")
        ->check(CLI::Range(1, 10'000'000));
    command.add_flag("--keep-state", keepState, "Carry variables from one repeat to the next");
    command.add_flag("--profile", profile, "Time each instruction, over enough runs to be steady");
    command.add_option("--trace", trace, "Write those times as a Chrome trace");
  }

  void run(Report& report) const {
    requireNotTheModel(trace, source);
    StageOptions ownStage = stage;
    const AnswerReporter answerReporter(answers, source, ownStage);
    mapSmallerFilesToo();
    const Model model = openModel(source);
    engine::LabelChoice labelChoice;
    if (!labels.empty()) labelChoice.given = engine::readLabelFile(labels);
    auto [tensors, options, pipeline, scope] = prepareRun(ownStage, inputs, model);
    const bool generates = !inputs.sequence.prompt.empty();
    std::vector<engine::InputSource> sources =
        inputSourcesOf(inputs, model, pipelineOptionsOf(startingSequence(ownStage, inputs, model), model));
    for (const std::string& text : engine::soundNotices(model, options.entry, sources, tensors)) notice(text);
    const engine::Timeline timeline = runTimeline(ownStage, model, "default", pipeline);
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    for (const std::string& name : watched)
      options.watch.push_back(engine::findEntity(timeline.result(), name, EntityKind::Object));
    options.repeat = repeat;
    options.carry = inputs.sequence.carries;
    options.keepState = !generates && (keepState || options.carry);
    if (generates) options = engine::optionsForGenerating(timeline.result(), options);
    options.profile = profile || !trace.empty();
    // The timeline has verified its last stage, unless it was cut at a rewrite.
    engine::Session session(
        timeline.result(), options,
        {.runsOnce = repeat == 1 && !options.profile && !generates, .isVerified = stage.after.empty()});
    std::vector<Tensor> fed;
    if (generates) {
      // The last step then runs once more, as any other run.
      const bool showsLastStep = options.profile || repeat > 1 || !watched.empty() || !outputDir.empty();
      reportGeneration(engine::generate(session, timeline.result(), inputs.sequence, showsLastStep ? &fed : nullptr),
                       report);
      if (!showsLastStep) return;
      sources.assign(fed.size(), {});
    } else {
      fed = engine::inputsForStage(model[options.entry], timeline.result()[options.entry], tensors);
    }
    const auto measure = [&](const engine::RunOptions& own) { return session.measure(fed, own); };
    engine::RunResult result = measure(options);
    if (options.profile)
      report.json["profile_runs"] = engine::steadyProfile(result, options, measure, engine::kAskedProfileBudget);
    if (!trace.empty()) writeFile(trace, engine::chromeTrace(result));
    if (!outputDir.empty()) saveOutputs(outputDir, result);

    noticeIdleAssignments(result.lowered, options.lowering);
    reportPlacement(result, options, report);
    reportPlan(result, report);
    reportCarried(result, report);
    if (profile) reportProfile(result, report);
    reportWatched(options, result, report);
    const std::vector<engine::Ranking> rankings =
        reportOutputs(labelChoice, timeline.result(), options.entry, result, report);
    // Labels that are not for a row of class scores are for the answer, which has its own notices.
    if (!answerReporter.report(model, pipeline,
                               {"", timeline.result(), options, sources, fed, result.outputs, labelChoice}, report)) {
      for (const std::string& text : engine::labelNotices(rankings, labelChoice)) notice(text);
    }
    report.json.update(
        {{"median_ms", result.medianMilliseconds}, {"arena_bytes", result.arenaBytes}, {"placement", Json::object()}});
    report.json["memory"]["total"] = result.memory.total();
    for (const MemoryPurpose purpose : kMemoryPurposes) report.json["memory"][nameOf(purpose)] = result.memory[purpose];
    for (const auto& [backend, count] : result.placement) report.json["placement"][nameOf(backend)] = count;
    report.text += fmt::format("{:.3f} ms{}; PassLens's own arena {}, {} in all; {}\n", result.medianMilliseconds,
                               repeat > 1 ? fmt::format(" (median of {})", repeat) : "", sizeText(result.arenaBytes),
                               sizeText(result.memory.total()), join(result.placement, ", ", [](const auto& entry) {
                                 return fmt::format("{} on {}", entry.second, nameOf(entry.first));
                               }));
  }
};

}  // namespace

void addRunCommand(CommandLine& line) { line.add<RunCommand>("run", "Run a model"); }

}  // namespace passlens::app
