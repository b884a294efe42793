#include "app/batch/CommandLine.h"

namespace passlens::app {

CommandLine::CommandLine() : app("PassLens without a window", "passlens --batch") {
  app.set_version_flag("--version", "PassLens " PASSLENS_VERSION);
  app.add_flag("--batch")->group("");
  app.require_subcommand(1);
}

CLI::App& CommandLine::addPlain(const char* name, const char* summary, Command command) {
  CLI::App& added =
      *app.add_subcommand(name, summary)->callback([this, command = std::move(command)] { chosen = command; });
  added.add_flag("--json", arguments.json, "Print one JSON document");
  return added;
}

CLI::App& CommandLine::add(const char* name, const char* summary, Command command) {
  CLI::App& added = addPlain(name, summary, std::move(command));
  added.add_option("MODEL", arguments.model, "A .tflite, .circle or .coco file, or a container of models");
  added.add_option("--member", arguments.member, "The model to take from a container");
  return added;
}

void addPipelineOptions(CLI::App& command, Arguments& a) {
  command.add_option("--pipeline", a.pipeline, "Names of pipelines and passes, joined by commas");
  command.add_option("--after", a.after, "Stop after PASS, its second run PASS:2, or its third rewrite PASS@3");
  addRepeatable(command, "--disable", a.disabled, "Switch off PASS, or one rewrite PASS@3");
  addRepeatable(command, "--load-pass", a.plugins, "Load the passes of a shared library");
  const auto addStepOption = [&](const char* name, bool isCommand, const char* help) {
    const auto add = [&a, isCommand](const std::string& text) { a.outsideSteps.push_back({isCommand, text}); };
    command.add_option_function<std::string>(name, add, help)->trigger_on_parse();
  };
  addStepOption("--then", false, "A file that is the next stage");
  addStepOption("--step", true, "[NAME=]COMMAND, with {in} and {out}: a program that makes the next stage");
  command.add_option("--signature", a.signature, "The entry point, in place of the first subgraph");
  addRepeatable(command, "--shape", a.shapes, "NAME=1,224,224,3: another shape for an input");

  addRepeatable(command, "--backend", a.backends, "The preferred back end (default cpu), or a priority list")
      ->delimiter(',')
      ->check(CLI::IsMember({"cpu", "reference", "vulkan"}));
  command.add_flag("--no-fallback", a.noFallback, "Refuse what the named back ends cannot run");
  addRepeatable(command, "--assign", a.overrides, "Conv2D=cpu, 12=cpu, 3-9=vulkan: back ends by operator or index")
      ->delimiter(',');
  command.add_option("--partition", a.partition, "Back ends from a circle-partitioner .part file");
  addChoice(command, "--scheduler", a.scheduler,
            {{"manual", passes::SchedulerKind::Manual}, {"heft", passes::SchedulerKind::Heft}},
            "manual follows the priority list (default); heft measures");
  addChoice(command, "--planner", a.planner,
            {{"bump", runtime::PlannerKind::Bump},
             {"first-fit", runtime::PlannerKind::FirstFit},
             {"wic", runtime::PlannerKind::Wic}},
            "The memory planner (default wic)");
  command.add_option("--threads", a.device.threads)->check(CLI::Range(1, 1024))->capture_default_str();
  command.add_option("--gpu", a.device.gpu, "A Vulkan device's position, or part of its name");
  command.add_flag("--float16", a.device.float16, "Let vulkan compute in 16 bits");
}

void addInputOptions(CLI::App& command, Arguments& a) {
  addPipelineOptions(command, a);
  addRepeatable(command, "--input", a.inputs,
                "NAME=FILE: a picture, .npy, .npz, .bin or .raw file; or one .npz for all");
  addRepeatable(command, "--fill", a.fills, "NAME=0.5: one value for every element");
  command.add_option("--resize", a.resize, "How a picture gets the input's proportions")
      ->check(CLI::IsMember({"stretch", "crop", "letterbox"}));
  command.add_option("--input-dir", a.inputDir, "Holds input_0.npy, input_1.npy, ...");
  addRepeatable(command, "--mean", a.mean, "Subtracted from a picture's pixels (0 to 255)")->delimiter(',');
  addRepeatable(command, "--std", a.deviation, "Then divides them")->delimiter(',');
  command.add_option("--seed", a.seed, "For the inputs that are not given");
}

void addValueCheckOptions(CLI::App& command, Arguments& a) {
  addInputOptions(command, a);
  command.add_option("--rtol", a.relativeTolerance, "Allowed change, relative to an output's largest value")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  command.add_option("--atol", a.absoluteTolerance, "Allowed change on top of that")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
}

CLI::Option* addDrawingOptions(CLI::App& command, Arguments& a) {
  command.add_option("--view", a.view)
      ->check(CLI::IsMember({"op", "object", "bag", "lowering"}))
      ->capture_default_str();
  command.add_option("--subgraph", a.subgraph)->capture_default_str();
  return command.add_option("-o,--output", a.output, "Draw it in a .svg, .png, .pdf or .dot file");
}

}  // namespace passlens::app
