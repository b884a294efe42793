#include "app/batch/CommandLine.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::app {

CommandLine::CommandLine() : parser_(std::make_unique<CLI::App>("PassLens without a window", "passlens --batch")) {
  parser_->set_version_flag("--version", "PassLens " PASSLENS_VERSION);
  parser_->add_flag("--batch")->group("");
  parser_->require_subcommand(1);
}

CommandLine::~CommandLine() = default;

CLI::App& CommandLine::add(const char* name, const char* summary, Runner runner) {
  runners_[name] = std::move(runner);
  CLI::App& command = *parser_->add_subcommand(name, summary);
  command.add_flag("--json", wantsJson_, "Print one JSON document");
  return command;
}

void CommandLine::run(int argc, char** argv, Report& report) {
  // Parsing may fail before it comes to the flag.
  report.wantsJson = std::count(argv, argv + argc, std::string_view("--json")) > 0;
  try {
    parser_->parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    parser_->exit(request, help);
    report = {.text = help.str()};
    return;
  } catch (const CLI::ParseError& error) {
    if (!parser_->get_subcommands().empty()) {
      invalid("{}; passlens --batch {} --help lists the options", printable(error.what()),
              parser_->get_subcommands().front()->get_name());
    }
    invalid("{}; after --batch comes one of: {}", argc > 2 ? "there is no command " + quote(argv[2]) : "name a command",
            join(runners_, ", ", [](const auto& entry) { return entry.first; }));
  }
  report.wantsJson = wantsJson_;
  runners_.at(parser_->get_subcommands().front()->get_name())(report);
}

}  // namespace passlens::app
