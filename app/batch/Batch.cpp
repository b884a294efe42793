#include "app/batch/Batch.h"

#include <cstdio>

#include <CLI/CLI.hpp>

#include "app/batch/Common.h"
#include "core/support/Error.h"
#include "passes/Plugin.h"

namespace passlens::app {
namespace {

constexpr int kSchemaVersion = 1;

enum ExitStatus { kDone = 0, kCheckFailed = 1, kBadInput = 2, kUnsupported = 3 };

using Command = void (*)(const Arguments&, Report&);

/// An option that may be given several times, with one value each.
template <class T>
CLI::Option* addRepeatable(CLI::App& command, const char* name, std::vector<T>& values, const char* help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

template <class Enum>
void addChoice(CLI::App& command, const char* name, Enum& value, const std::map<std::string, Enum>& choices,
               const char* help) {
  command
      .add_option_function<std::string>(
          name, [&value, choices](const std::string& word) { value = choices.at(word); }, help)
      ->check(CLI::IsMember(choices));
}

void addPipelineOptions(CLI::App& command, Arguments& a) {
  command.add_option("--pipeline", a.pipeline, "Names of pipelines and passes, joined by commas");
  command.add_option("--after", a.after, "Stop after PASS, its second run PASS:2, or its third rewrite PASS@3");
  addRepeatable(command, "--disable", a.disabled, "Switch off PASS, or one rewrite PASS@3");
  addRepeatable(command, "--load-pass", a.plugins, "Load the passes of a shared library");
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

void addRunOptions(CLI::App& run, Arguments& a) {
  addInputOptions(run, a);
  run.add_option("--output-dir", a.outputDir, "Gets output_0.npy, output_1.npy, ...");
  run.add_option("--labels", a.labels, "Class names, one per line");
  addRepeatable(run, "--watch", a.watched, "Also give this tensor: a name, %7, or #3 for that operator's result");
  run.add_option("--repeat", a.repeat, "Run this often, and report the median time")->check(CLI::Range(1, 10'000'000));
  run.add_flag("--keep-state", a.keepState, "Carry variables from one repeat to the next");
  run.add_flag("--profile", a.profile, "Time each instruction of the last repeat");
  run.add_option("--trace", a.trace, "Write those times as a Chrome trace");
}

void addPassesOptions(CLI::App& passes, Arguments& a) {
  addValueCheckOptions(passes, a);
  passes.add_flag("--list", a.list, "List the passes and pipelines");
  passes.add_flag("--verify", a.verify, "Also compare values after each rewrite");
  passes.add_flag("--print-diff", a.printDiff, "Print each rewrite with its reason and diff");
  addRepeatable(passes, "--break", a.breakpoints, "Stop at pass:NAME, entity:NAME, operator:NAME, fault or mismatch");
  passes.add_option("--history", a.history, "Say what the passes did to an entity: #3, I3, %7 or a tensor's name");
  passes.add_option("-o,--output", a.output, "Save the result as .tflite, .circle or .coco");
}

void addCommands(CLI::App& app, Arguments& a, Command& chosen) {
  const auto addPlain = [&](const char* name, const char* summary, Command function) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, summary)->callback([&chosen, function] { chosen = function; });
    command.add_flag("--json", a.json, "Print one JSON document");
    return command;
  };
  const auto add = [&](const char* name, const char* summary, Command function) -> CLI::App& {
    CLI::App& command = addPlain(name, summary, function);
    command.add_option("MODEL", a.model, "A .tflite, .circle or .coco file, or a container of models");
    command.add_option("--member", a.member, "The model to take from a container");
    return command;
  };
  add("info", "Summarise a model and list its faults", infoCommand);

  CLI::App& dump = add("dump", "Print the text form", dumpCommand);
  addPipelineOptions(dump, a);
  dump.add_flag("--no-data", a.noData, "Leave out long constants; the text can then be read, but not opened");
  dump.add_option("-o,--output", a.output, "Write to this file");

  CLI::App& graph = add("graph", "Draw a subgraph", graphCommand);
  addPipelineOptions(graph, a);
  graph.add_option("--view", a.view)->check(CLI::IsMember({"op", "object", "bag", "lowering"}))->capture_default_str();
  graph.add_option("--subgraph", a.subgraph)->capture_default_str();
  graph.add_option("-o,--output", a.output, "A .svg, .png, .pdf or .dot file")->required();

  addPassesOptions(add("passes", "Run a pipeline and say what each pass did", passesCommand), a);
  addRunOptions(add("run", "Run a model", runCommand), a);
  addValueCheckOptions(add("bisect", "Name the first rewrite that moves the outputs", bisectCommand), a);

  CLI::App& emit = add("emit", "Write GlobalData, and a map of offsets, phases and arenas", emitCommand);
  addPipelineOptions(emit, a);
  emit.add_option("-o,--output", a.output, "NAME gives NAME.bin and NAME.json")->required();

  CLI::App& kernels = add("kernels", "Show what each back end would make of an instruction", kernelsCommand);
  addPipelineOptions(kernels, a);
  kernels.add_option("INSTRUCTION", a.entity, "#3, I3 or the name of its result")->required();
  kernels.add_flag("--source", a.source, "Print the shader too");

  addPlain("devices", "List the Vulkan devices", devicesCommand);
}

ExitStatus fail(ExitStatus status, std::string_view message, Report& report) {
  notice(message);
  report.json["error"] = message;
  return status;
}

}  // namespace

int runBatch(int argc, char** argv) {
  CLI::App app("PassLens without a window", "passlens --batch");
  app.set_version_flag("--version", "PassLens " PASSLENS_VERSION);
  app.add_flag("--batch")->group("");
  app.require_subcommand(1);
  Arguments arguments;
  Command command = nullptr;
  addCommands(app, arguments, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }

  Report report{{{"schema_version", kSchemaVersion}}};
  ExitStatus status = kDone;
  try {
    for (const std::string& library : arguments.plugins) passes::loadPlugin(library);
    command(arguments, report);
    if (report.checkFailed) status = kCheckFailed;
  } catch (const CheckFailed& error) {
    status = fail(kCheckFailed, error.what(), report);
  } catch (const Unsupported& error) {
    status = fail(kUnsupported, error.what(), report);
  } catch (const std::bad_alloc&) {
    status = fail(kUnsupported, "there is not enough memory", report);
  } catch (const std::exception& error) {
    status = fail(kBadInput, error.what(), report);
  }

  const std::string output = arguments.json ? jsonText(report.json) : std::move(report.text);
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() || std::fflush(stdout) != 0) {
    return fail(kBadInput, "cannot write to standard output", report);
  }
  return status;
}

}  // namespace passlens::app
