// How a batch command declares itself.
#pragma once

#include <functional>
#include <memory>

#include "app/batch/Options.h"
#include "app/batch/Results.h"

namespace passlens::app {

class CommandLine {
public:
  CommandLine();
  ~CommandLine();

  /// A Command is a struct of its options, with `void declare(CLI::App&)` and `void run(Report&) const`. It gets
  /// --json besides.
  template <class Command>
  void add(const char* name, const char* summary) {
    const auto command = std::make_shared<Command>();
    command->declare(add(name, summary, [command](Report& report) { command->run(report); }));
  }

  /// Runs the command that the line names, or puts the help into the report. Throws InvalidInput for bad usage.
  void run(int argc, char** argv, Report& report);

private:
  using Runner = std::function<void(Report&)>;

  CLI::App& add(const char* name, const char* summary, Runner runner);

  std::unique_ptr<CLI::App> parser_;
  std::map<std::string, Runner> runners_;
  bool wantsJson_ = false;
};

void addInfoCommand(CommandLine& line);
void addScopesCommand(CommandLine& line);
void addDumpCommand(CommandLine& line);
void addGraphCommand(CommandLine& line);
void addPassesCommand(CommandLine& line);
void addRunCommand(CommandLine& line);
void addBisectCommand(CommandLine& line);
void addDiffCommand(CommandLine& line);
void addCompareCommand(CommandLine& line);
void addEditCommand(CommandLine& line);
void addExtractCommand(CommandLine& line);
void addReduceCommand(CommandLine& line);
void addTargetCommand(CommandLine& line);
void addQuantizeCommand(CommandLine& line);
void addCheckCommand(CommandLine& line);
void addReportCommand(CommandLine& line);
void addEmitCommand(CommandLine& line);
void addKernelsCommand(CommandLine& line);
void addDevicesCommand(CommandLine& line);

}  // namespace passlens::app
