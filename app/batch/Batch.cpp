#include "app/batch/Batch.h"

#include <cstdio>

#include "app/batch/ProgramCommands.h"
#include "core/support/Error.h"
#include "views/pictures/QtPictures.h"

namespace passlens::app {
namespace {

enum ExitStatus { kDone = 0, kCheckFailed = 1, kBadInput = 2, kUnsupported = 3 };

ExitStatus fail(ExitStatus status, std::string_view message, Report& report) {
  notice(message);
  report.json["error"] = message;
  return status;
}

ExitStatus runCommand(int argc, char** argv, Report& report) try {
  CommandLine line;
  for (const auto add : {addInfoCommand, addScopesCommand, addDumpCommand, addGraphCommand, addPassesCommand,
                         addRunCommand, addBisectCommand, addDiffCommand, addCompareCommand, addEditCommand,
                         addExtractCommand, addReduceCommand, addTargetCommand, addQuantizeCommand, addCheckCommand,
                         addReportCommand, addEmitCommand, addKernelsCommand, addDevicesCommand}) {
    add(line);
  }
  line.run({argv + 2, argv + argc}, report);
  return report.checkFailed ? kCheckFailed : report.isNotJudged ? kUnsupported : kDone;
} catch (const CheckFailed& error) {
  return fail(kCheckFailed, error.what(), report);
} catch (const Unsupported& error) {
  return fail(kUnsupported, error.what(), report);
} catch (const std::bad_alloc&) {
  return fail(kUnsupported, "there is not enough memory", report);
} catch (const std::exception& error) {
  return fail(kBadInput, error.what(), report);
}

}  // namespace

int runBatch(int argc, char** argv) {
  views::installPictureDecoder();
  Report report;
  const ExitStatus status = runCommand(argc, argv, report);
  const std::string output = report.wantsJson ? jsonText(report.json) : std::move(report.text);
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() || std::fflush(stdout) != 0)
    return fail(kBadInput, "cannot write to standard output", report);
  return status;
}

}  // namespace passlens::app
