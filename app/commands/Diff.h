#pragma once

#include "app/commands/CommandLine.h"

namespace passlens::app {

/// `diff` without its picture, which needs Qt.
struct DiffCommand {
  static constexpr const char* kSummary = "Say how two files differ, whatever their names and numbering";
  /// Gets the later model numbered as a stage of the earlier.
  using Drawer = std::function<void(const Model& before, const Model& after)>;

  std::array<ModelOptions, 2> sources;
  StageOptions stage;
  bool listsRenames = false;
  bool printDiff = false;

  void declare(CLI::App& command);
  void run(Report& report, const Drawer& draw = {}) const;
};

}  // namespace passlens::app
