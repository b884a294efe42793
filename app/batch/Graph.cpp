#include "app/batch/Drawing.h"
#include "app/batch/ProgramCommands.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "views/graph/GraphExport.h"

namespace passlens::app {
namespace {

struct GraphCommand {
  ModelOptions source;
  StageOptions stage;
  DrawingOptions drawing;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    addDrawingOptions(command, drawing)->required();
  }

  void run(Report& report) const {
    const engine::Timeline timeline =
        runTimeline(stage, openModel(source), views::rulesOf(drawing.view).needsLowering ? "default" : "none");
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const Model& model = timeline.stages.back().model;
    requireSubgraph(model, drawing.subgraph);
    const Fonts fonts;
    views::exportGraph(model, {drawing.subgraph}, drawing.view, drawing.file);
    report.json["file"] = drawing.file;
    timeline.result();
  }
};

}  // namespace

void addGraphCommand(CommandLine& line) { line.add<GraphCommand>("graph", "Draw a subgraph"); }

}  // namespace passlens::app
