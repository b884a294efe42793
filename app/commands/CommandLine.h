// How a command declares itself, and the commands that batch mode and Python share.
#pragma once

#include <functional>
#include <memory>

#include "app/commands/Options.h"
#include "app/commands/Results.h"

namespace passlens::app {

class CommandLine {
public:
  CommandLine();
  ~CommandLine();

  using Runner = std::function<void(Report&)>;

  /// Gives the command, to which the caller adds its options.
  CLI::App& add(const char* name, const char* summary, Runner runner);

  /// A Command is a struct of its options, with `void declare(CLI::App&)` and `void run(Report&) const`. It gets
  /// --json besides.
  template <class Command>
  void add(const char* name, const char* summary) {
    const auto command = std::make_shared<Command>();
    command->declare(add(name, summary, [command](Report& report) { command->run(report); }));
  }

  /// Runs the command that the first word names, or puts the help into the report. Throws InvalidInput for bad usage.
  void run(const std::vector<std::string>& words, Report& report);

private:
  std::unique_ptr<CLI::App> parser_;
  std::map<std::string, Runner> runners_;
  bool wantsJson_ = false;
};

/// What the caller writes to see the options of a command.
std::string helpCallFor(std::string_view command);

void addInfoCommand(CommandLine& line);
void addScopesCommand(CommandLine& line);
void addDumpCommand(CommandLine& line);
void addPassesCommand(CommandLine& line);
void addBisectCommand(CommandLine& line);
void addCompareCommand(CommandLine& line);
void addEditCommand(CommandLine& line);
void addExtractCommand(CommandLine& line);
void addTargetCommand(CommandLine& line);
void addQuantizeCommand(CommandLine& line);
void addEmitCommand(CommandLine& line);
void addDevicesCommand(CommandLine& line);

}  // namespace passlens::app
