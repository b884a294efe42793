#include "app/batch/Batch.h"

#include <cstdio>

#include <CLI/CLI.hpp>

#include "app/batch/Common.h"
#include "core/support/Error.h"

namespace passlens::app {
namespace {

constexpr int kSchemaVersion = 1;

enum ExitStatus { kDone = 0, kCheckFailed = 1, kBadInput = 2, kUnsupported = 3 };

using Command = void (*)(const Arguments&, Report&);

void addPipelineOptions(CLI::App& command, Arguments& a) {
  command.add_option("--pipeline", a.pipeline, "Names of pipelines and passes, joined by commas");
  command.add_option("--backend", a.backend, "The back end to lower for")
      ->check(CLI::IsMember({"cpu", "reference", "vulkan"}))
      ->capture_default_str();
  command.add_option("--signature", a.signature, "The entry point, in place of the first subgraph");
  command.add_option("--shape", a.shapes, "NAME=1,224,224,3: another shape for an input")->allow_extra_args(false);
}

void addStageOptions(CLI::App& command, Arguments& a) {
  addPipelineOptions(command, a);
  command.add_option("--after", a.after, "Stop after this pass; PASS:2 is its second run");
}

void addRunOptions(CLI::App& run, Arguments& a) {
  addPipelineOptions(run, a);
  run.add_option("--input", a.inputs, "NAME=FILE: a .npy file or a picture")->allow_extra_args(false);
  run.add_option("--input-dir", a.inputDir, "Holds input_0.npy, input_1.npy, ...");
  run.add_option("--output-dir", a.outputDir, "Gets output_0.npy, output_1.npy, ...");
  run.add_option("--labels", a.labels, "Class names, one per line");
  run.add_option("--mean", a.mean, "Subtracted from a picture's pixels (0 to 255)")
      ->delimiter(',')
      ->allow_extra_args(false);
  run.add_option("--std", a.deviation, "Then divides them")->delimiter(',')->allow_extra_args(false);
  run.add_option("--seed", a.seed, "For the inputs that are not given");
  run.add_option("--threads", a.threads)->check(CLI::Range(1, 1024))->capture_default_str();
  run.add_option("--repeat", a.repeat, "Run this often, and report the median time")->check(CLI::Range(1, 10'000'000));
  run.add_flag("--keep-state", a.keepState, "Carry variables from one repeat to the next");
  run.add_flag("--profile", a.profile, "Time each instruction of the last repeat");
}

void addCommands(CLI::App& app, Arguments& a, Command& chosen) {
  const auto add = [&](const char* name, const char* summary, Command function) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, summary)->callback([&chosen, function] { chosen = function; });
    command.add_option("MODEL", a.model, "A .tflite, .circle or .coco file, or a container of models");
    command.add_option("--member", a.member, "The model to take from a container");
    command.add_flag("--json", a.json, "Print one JSON document");
    return command;
  };
  add("info", "Summarise a model and list its faults", infoCommand);

  CLI::App& dump = add("dump", "Print the text form", dumpCommand);
  addStageOptions(dump, a);
  dump.add_flag("--no-data", a.noData, "Leave out long constants; the text can then be read, but not opened");
  dump.add_option("-o,--output", a.output, "Write to this file");

  CLI::App& passes = add("passes", "Run a pipeline and say what each pass did", passesCommand);
  addPipelineOptions(passes, a);
  passes.add_flag("--list", a.list, "List the passes and pipelines");
  passes.add_flag("--verify", a.verify, "Check the IR and the outputs after each pass");
  passes.add_option("--rtol", a.relativeTolerance, "Allowed change, relative to an output's largest value")
      ->capture_default_str();
  passes.add_option("--atol", a.absoluteTolerance, "Allowed change on top of that")->capture_default_str();
  passes.add_option("--seed", a.seed, "For the random inputs of --verify");
  passes.add_flag("--print-diff", a.printDiff, "Print each rewrite with its reason and diff");
  passes.add_option("-o,--output", a.output, "Save the result as .tflite, .circle or .coco");

  addRunOptions(add("run", "Run a model", runCommand), a);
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
    command(arguments, report);
    if (report.checkFailed) status = kCheckFailed;
  } catch (const Unsupported& error) {
    status = fail(kUnsupported, error.what(), report);
  } catch (const std::bad_alloc&) {
    status = fail(kUnsupported, "there is not enough memory", report);
  } catch (const std::exception& error) {
    status = fail(kBadInput, error.what(), report);
  }

  const std::string output =
      arguments.json ? report.json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : std::move(report.text);
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() || std::fflush(stdout) != 0) {
    return fail(kBadInput, "cannot write to standard output", report);
  }
  return status;
}

}  // namespace passlens::app
