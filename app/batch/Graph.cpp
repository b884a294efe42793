#include "app/batch/Common.h"
#include "app/batch/Drawing.h"
#include "views/graph/GraphExport.h"

namespace passlens::app {

void graphCommand(const Arguments& arguments, Report& report) {
  const views::GraphView view = viewOf(arguments);
  const passes::Timeline timeline =
      runTimeline(arguments, openModel(arguments), view == views::GraphView::Lowering ? "default" : "none");
  reportDiagnostics(timeline.stages.front().diagnostics, report);
  const Model& stage = timeline.stages.back().model;
  requireSubgraph(stage, arguments.subgraph);
  const Fonts fonts;
  views::exportGraph(stage, {arguments.subgraph}, view, arguments.output);
  report.json["file"] = arguments.output;
  timeline.result();
}

}  // namespace passlens::app
