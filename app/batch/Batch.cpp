#include "app/batch/Batch.h"

#include <cstdio>

#include "app/batch/CommandLine.h"
#include "app/batch/Common.h"
#include "core/support/Error.h"
#include "passes/Plugin.h"
#include "passes/outside/OutsideStep.h"

namespace passlens::app {
namespace {

constexpr int kSchemaVersion = 1;

enum ExitStatus { kDone = 0, kCheckFailed = 1, kBadInput = 2, kUnsupported = 3 };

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

void addCommands(CommandLine& line) {
  Arguments& a = line.arguments;
  line.add("info", "Summarise a model and list its faults", infoCommand);

  CLI::App& dump = line.add("dump", "Print the text form", dumpCommand);
  addPipelineOptions(dump, a);
  dump.add_flag("--no-data", a.noData, "Leave out long constants; the text can then be read, but not opened");
  dump.add_option("-o,--output", a.output, "Write to this file");

  CLI::App& graph = line.add("graph", "Draw a subgraph", graphCommand);
  addPipelineOptions(graph, a);
  addDrawingOptions(graph, a)->required();

  addPassesOptions(line.add("passes", "Run a pipeline and say what each pass did", passesCommand), a);
  addRunOptions(line.add("run", "Run a model", runCommand), a);
  addValueCheckOptions(line.add("bisect", "Name the first rewrite that moves the outputs", bisectCommand), a);

  addDiffCommand(line);
  addCompareCommand(line);
  addExtractCommand(line);
  addReduceCommand(line);
  addCheckCommand(line);
  addReportCommand(line);

  CLI::App& emit = line.add("emit", "Write GlobalData, and a map of offsets, phases and arenas", emitCommand);
  addPipelineOptions(emit, a);
  emit.add_option("-o,--output", a.output, "NAME gives NAME.bin and NAME.json")->required();

  CLI::App& kernels = line.add("kernels", "Show what each back end would make of an instruction", kernelsCommand);
  addPipelineOptions(kernels, a);
  kernels.add_option("INSTRUCTION", a.entity, "#3, I3 or the name of its result")->required();
  kernels.add_flag("--source", a.source, "Print the shader too");

  line.addPlain("devices", "List the Vulkan devices", devicesCommand);
}

/// Loads plug-ins, and puts outside steps into the pipeline.
void addOwnPasses(Arguments& arguments) {
  for (const std::string& library : arguments.plugins) passes::loadPlugin(library);
  std::vector<std::string> steps;
  steps.reserve(arguments.outsideSteps.size());
  for (const auto& [isCommand, text] : arguments.outsideSteps)
    steps.push_back(isCommand ? passes::addCommandStep(text) : passes::addFileStep(text));
  if (!steps.empty()) arguments.pipeline = passes::withSteps(arguments.pipeline.value_or(""), steps);
}

ExitStatus fail(ExitStatus status, std::string_view message, Report& report) {
  notice(message);
  report.json["error"] = message;
  return status;
}

}  // namespace

int runBatch(int argc, char** argv) {
  CommandLine line;
  addCommands(line);
  Arguments& arguments = line.arguments;
  try {
    line.app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return line.app.exit(error) == 0 ? kDone : kBadInput;
  }

  Report report{{{"schema_version", kSchemaVersion}}};
  ExitStatus status = kDone;
  try {
    addOwnPasses(arguments);
    line.chosen(arguments, report);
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
