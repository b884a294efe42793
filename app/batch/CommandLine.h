// How a batch command declares itself and its options.
#pragma once

#include <CLI/CLI.hpp>

#include "app/batch/Command.h"

namespace passlens::app {

class CommandLine {
public:
  using Command = std::function<void(const Arguments&, Report&)>;

  CommandLine();

  /// A command with --json. It keeps options of its own in a shared_ptr that `command` captures.
  CLI::App& addPlain(const char* name, const char* summary, Command command);
  /// Likewise, with MODEL and --member.
  CLI::App& add(const char* name, const char* summary, Command command);

  CLI::App app;
  Arguments arguments;
  Command chosen;  ///< Once the line is parsed.
};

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

/// The pipeline, and how to lower.
void addPipelineOptions(CLI::App& command, Arguments& a);
/// Those, and the inputs of a run.
void addInputOptions(CLI::App& command, Arguments& a);
/// Those, and the tolerances.
void addValueCheckOptions(CLI::App& command, Arguments& a);
/// The view, the subgraph and the file, which it gives.
CLI::Option* addDrawingOptions(CLI::App& command, Arguments& a);

void addDiffCommand(CommandLine& line);
void addCompareCommand(CommandLine& line);
void addExtractCommand(CommandLine& line);
void addReduceCommand(CommandLine& line);
void addCheckCommand(CommandLine& line);
void addReportCommand(CommandLine& line);

}  // namespace passlens::app
