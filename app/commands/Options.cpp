#include "app/commands/Options.h"

#include "app/commands/Caller.h"
#include "app/commands/OptionKinds.h"
#include "core/support/Error.h"
#include "engine/outside/OutsideStep.h"
#include "engine/sequence/Generator.h"
#include "passes/pipelines/AddedPasses.h"

namespace passlens::app {
namespace {

void addOwnPasses(StageOptions& stage) {
  for (const std::string& library : stage.plugins) passes::loadPlugin(library);
  std::vector<std::string> steps;
  steps.reserve(stage.outsideSteps.size());
  for (const auto& [isCommand, text] : stage.outsideSteps)
    steps.push_back(isCommand ? engine::addCommandStep(text) : engine::addFileStep(text));
  if (!steps.empty()) stage.pipeline = engine::withSteps(stage.pipeline.value_or(""), steps);
}

void addPlacementOptions(CLI::App& command, PlacementOptions& placement) {
  addRepeatable(command, "--backend", placement.backends, "The preferred back end (default cpu), or a priority list")
      ->delimiter(',')
      ->check(isBackend());
  command.add_flag("--no-fallback", placement.noFallback, "Refuse what the named back ends cannot run");
  addRepeatable(command, "--assign", placement.overrides, assignHelp())->delimiter(',');
  command.add_option("--partition", placement.partition, "Back ends from a circle-partitioner .part file");
  addChoice(command, "--scheduler", placement.scheduler,
            {{"heft", passes::SchedulerKind::Heft}, {"manual", passes::SchedulerKind::Manual}},
            "manual follows the priority list (default); heft measures");
}

}  // namespace

void addModelOptions(CLI::App& command, ModelOptions& model) {
  command.add_option("MODEL", model.path, "A .tflite, .circle or .coco file, or a container of models");
  command.add_option("--member", model.member, "The model to take from a container");
}

void addStageOptions(CLI::App& command, StageOptions& stage) {
  command.callback([&stage] { addOwnPasses(stage); });
  command.add_option("--pipeline", stage.pipeline, "Names of pipelines and passes, joined by commas");
  command.add_option("--after", stage.after, "Stop after PASS, its second run PASS:2, or its third rewrite PASS@3");
  addRepeatable(command, "--disable", stage.disabled, "Switch off PASS, or one rewrite PASS@3")->delimiter(',');
  addRepeatable(command, "--load-pass", stage.plugins, "Load the passes of a shared library");
  const auto addStepOption = [&](const char* name, bool isCommand, const char* help) {
    const auto add = [&stage, isCommand](const std::string& text) { stage.outsideSteps.push_back({isCommand, text}); };
    command.add_option_function<std::string>(name, add, help)->trigger_on_parse();
  };
  addStepOption("--then", false, "A file that is the next stage");
  addStepOption("--step", true, "[NAME=]COMMAND, with {in} and {out}: a program that makes the next stage");
  command.add_option("--signature", stage.signature, "The entry point, in place of the first subgraph");
  addRepeatable(command, "--shape", stage.shapes, "NAME=1,224,224,3: another shape for an input");

  addPlacementOptions(command, stage.placement);
  using enum runtime::PlannerKind;
  addChoice(command, "--planner", stage.planner, {{"bump", Bump}, {"first-fit", FirstFit}, {"wic", Wic}},
            "The memory planner (default wic)");
  command.add_option("--threads", stage.device.threads, "For the cpu back end")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  command.add_option("--gpu", stage.device.gpu, "A device's position, or part of its name");
  command.add_flag("--float16", stage.device.float16,
                   "Round every float tensor on " + runtime::backendChoicesText(runtime::deviceBackends()) +
                       " to 16 bits, as a phone's GPU does");
}

void addInputOptions(CLI::App& command, InputOptions& inputs) {
  addRepeatable(command, "--input", inputs.files,
                "NAME=FILE: a picture, .npy, .npz, .bin or .raw file; or one .npz for all");
  addRepeatable(command, "--fill", inputs.fills, "NAME=0.5: one value for every element");
  using enum engine::Resizing;
  addChoice(command, "--resize", inputs.resizing, {{"stretch", Stretch}, {"crop", Crop}, {"letterbox", Letterbox}},
            "How a picture gets the input's proportions");
  command.add_option("--input-dir", inputs.folder, "Holds input_0.npy, input_1.npy, ...");
  addRepeatable(command, "--mean", inputs.mean, "Subtracted from a picture's pixels (0 to 255)")->delimiter(',');
  addRepeatable(command, "--std", inputs.deviation, "Then divides them")->delimiter(',');
  command.add_option("--seed", inputs.seed, "For the inputs that are not given");
  inputs.named = caller().inputs;
  if (caller().inputSets.contains("")) inputs.heldSets = caller().inputSets.at("");
}

void addSequenceOptions(CLI::App& command, engine::Sequence& sequence) {
  command.add_flag("--carry", sequence.carries, "Feed each output into the input of the same name in the next run");
  const auto takePrompt = [&sequence](const std::string& text) {
    try {
      sequence.prompt = engine::parseTokenIds(text);
    } catch (const InvalidInput& error) {
      throw CLI::ValidationError("--tokens", error.what());
    }
    if (sequence.prompt.empty()) throw CLI::ValidationError("--tokens", "there is no token id");
  };
  CLI::Option* tokens =
      command.add_option_function<std::string>("--tokens", takePrompt, "1,504,87: a prompt for a language model")
          ->excludes("--input", "--fill", "--input-dir", "--signature", "--shape");
  command.add_option("--new-tokens", sequence.newTokens, "How many to decode after the prompt")
      ->check(CLI::Range(1, 10'000'000))
      ->needs(tokens)
      ->capture_default_str();
}

void addValueCheckOptions(CLI::App& command, ValueCheckOptions& check) {
  runtime::Tolerance& tolerance = check.tolerance;
  const auto judgeRealValues = [&tolerance](const std::string& /*value*/) { tolerance.steps.reset(); };
  command.add_option("--rtol", tolerance.relative, "Allowed change, relative to the size of a value and those like it")
      ->check(isAtLeastZero())
      ->each(judgeRealValues)
      ->capture_default_str();
  command
      .add_option("--atol", tolerance.absolute, "Allowed change on top of that (default 1e-6, less for tiny values)")
      ->check(isAtLeastZero())
      ->each(judgeRealValues);
  command.add_option("--state-steps", check.stateSteps, "Runs in a row of a model with state")
      ->check(CLI::Range(std::size_t{1}, engine::kMostStateSteps))
      ->capture_default_str();
}

}  // namespace passlens::app
