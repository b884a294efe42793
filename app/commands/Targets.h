// What the commands that ask a target share: its options, and the telling of its report.
#pragma once

#include "app/commands/Options.h"
#include "app/commands/Results.h"
#include "engine/target/TargetReport.h"

namespace passlens::app {

struct TargetOptions {
  std::string name;
  std::optional<std::string> runner;
  std::string python;
  double timeoutSeconds = engine::Target().timeoutSeconds;
};

/// --target, --runner, --python and --target-timeout.
void addTargetOptions(CLI::App& command, TargetOptions& options);
/// --against, which takes a back end or a target, and the options that go with a target.
CLI::Option* addAgainstOptions(CLI::App& command, std::string& against, TargetOptions& options,
                               const std::string& help);
CLI::Option* addPythonOption(CLI::App& command, std::string& python);

/// Nothing if the options name none. It takes --float16 and --threads for the target; PassLens's own side keeps 32
/// bits.
std::optional<engine::Target> takeTarget(const TargetOptions& options, StageOptions& stage);

/// The same for --against. Nothing if that names a back end.
std::optional<engine::Target> takeTarget(const std::string& against, TargetOptions options, StageOptions& stage);

Json targetJson(const engine::TargetReport& report);
/// The rejected operators, those with one reason together, and their cures.
std::string rejectionsText(const engine::TargetReport& report);

}  // namespace passlens::app
