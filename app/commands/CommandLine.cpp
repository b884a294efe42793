#include "app/commands/CommandLine.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::app {

std::string helpCallFor(std::string_view command) {
  return caller().isProgram ? fmt::format("passlens.options({})", quote(command))
                            : fmt::format("passlens --batch {} --help", command);
}

CommandLine::CommandLine() : parser_(std::make_unique<CLI::App>("PassLens without a window", "passlens --batch")) {
  parser_->set_version_flag("--version", "PassLens " PASSLENS_VERSION);
  parser_->require_subcommand(1);
}

CommandLine::~CommandLine() = default;

CLI::App& CommandLine::add(const char* name, const char* summary, Runner runner) {
  runners_[name] = std::move(runner);
  CLI::App& command = *parser_->add_subcommand(name, summary);
  command.add_flag("--json", wantsJson_, "Print one JSON document");
  return command;
}

void CommandLine::run(const std::vector<std::string>& words, Report& report) {
  // Parsing may fail before it comes to the flag.
  report.wantsJson = std::ranges::count(words, "--json") > 0;
  try {
    parser_->parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    parser_->exit(request, help);
    report = {.text = help.str()};
    return;
  } catch (const CLI::ParseError& error) {
    if (!parser_->get_subcommands().empty()) {
      invalid("{}; {} lists the options", printable(error.what()),
              helpCallFor(parser_->get_subcommands().front()->get_name()));
    }
    invalid("{}; after --batch comes one of: {}",
            words.empty() ? "name a command" : "there is no command " + quote(words[0]),
            join(runners_, ", ", [](const auto& entry) { return entry.first; }));
  }
  report.wantsJson = wantsJson_;
  runners_.at(parser_->get_subcommands().front()->get_name())(report);
}

}  // namespace passlens::app
