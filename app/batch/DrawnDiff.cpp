#include "app/batch/Drawing.h"
#include "app/batch/ProgramCommands.h"
#include "app/commands/Diff.h"
#include "core/diff/StageDiff.h"
#include "views/graph/GraphExport.h"
#include "views/graph/Scene.h"

namespace passlens::app {
namespace {

struct DrawnDiffCommand {
  DiffCommand diff;
  DrawingOptions drawing;

  void declare(CLI::App& command) {
    diff.declare(command);
    addDrawingOptions(command, drawing);
  }

  void run(Report& report) const {
    if (drawing.file.empty()) return diff.run(report);
    diff.run(report, [&](const Model& before, const Model& after) {
      requireSubgraph(after, drawing.subgraph);
      const Fonts fonts;
      views::exportScene(
          views::buildScene(after, {drawing.subgraph}, drawing.view, {before, diffStages(before, after)}),
          drawing.file);
      report.json["file"] = drawing.file;
    });
  }
};

}  // namespace

void addDiffCommand(CommandLine& line) { line.add<DrawnDiffCommand>("diff", DiffCommand::kSummary); }

}  // namespace passlens::app
