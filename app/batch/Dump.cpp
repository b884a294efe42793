#include "app/batch/Common.h"
#include "core/formats/Files.h"
#include "core/text/Printer.h"

namespace passlens::app {

void dumpCommand(const Arguments& arguments, Report& report) {
  const passes::Timeline timeline = runTimeline(arguments, openModel(arguments), "none");
  reportDiagnostics(timeline.stages.front().diagnostics, report);
  std::string text = printModel(timeline.stages.back().model, {.data = !arguments.noData});
  if (!arguments.output.empty()) {
    writeFile(arguments.output, text);
  } else if (arguments.json) {
    report.json["text"] = std::move(text);
  } else {
    report.text = std::move(text);
  }
  timeline.result();
}

}  // namespace passlens::app
