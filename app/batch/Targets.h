// What the commands that ask a target share: its options, and the telling of its report.
#pragma once

#include "app/batch/Options.h"
#include "app/batch/Results.h"
#include "engine/target/TargetReport.h"

namespace passlens::app {

struct TargetOptions {
  std::string name;
  std::optional<std::string> runner;
  std::string python;
  double timeoutSeconds = engine::Target().timeoutSeconds;
};

/// Adds --runner, --python and --target-timeout. The command has an option of its own for the name, which it passes.
void addTargetOptions(CLI::App& command, TargetOptions& options, CLI::Option* name);
/// The same, with --target for the name.
void addTargetOptions(CLI::App& command, TargetOptions& options);
CLI::Option* addPythonOption(CLI::App& command, std::string& python);

/// Nothing if the options name none. It takes --float16 and --threads for the target; PassLens's own side keeps 32 bits.
std::optional<engine::Target> takeTarget(const TargetOptions& options, StageOptions& stage);

Json targetJson(const engine::TargetReport& report);
/// The rejected operators, those with one reason together, and their cures.
std::string rejectionsText(const engine::TargetReport& report);

}  // namespace passlens::app
