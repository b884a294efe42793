#include "app/commands/CommandLine.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"

namespace passlens::app {
namespace {

struct DumpCommand {
  ModelOptions source;
  StageOptions stage;
  bool noData = false;
  std::string output;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    command.add_flag("--no-data", noData, "Leave out long constants; the text can then be read, but not opened");
    command.add_option("-o,--output", output, "Write to this file");
  }

  void run(Report& report) const {
    require(!output.ends_with(".tflite") && !output.ends_with(".circle"),
            "dump writes text; to save a model as {}, use passes -o", printable(output));
    if (noData || !output.ends_with(".coco")) requireNotTheModel(output, source);
    const engine::Timeline timeline = runTimeline(stage, openModel(source), "none");
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    std::string text = printModel(timeline.stages.back().model, {.data = !noData});
    if (!output.empty()) {
      writeFile(output, text);
    } else if (report.wantsJson) {
      report.json["text"] = std::move(text);
    } else {
      report.text = std::move(text);
    }
    timeline.result();
  }
};

}  // namespace

void addDumpCommand(CommandLine& line) { line.add<DumpCommand>("dump", "Print the text form"); }

}  // namespace passlens::app
