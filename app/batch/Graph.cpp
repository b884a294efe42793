#include <QGuiApplication>
#include <QLoggingCategory>

#include "app/batch/Common.h"
#include "core/support/Error.h"
#include "views/graph/GraphExport.h"

namespace passlens::app {

void graphCommand(const Arguments& arguments, Report& report) {
  using views::GraphView;
  const std::map<std::string, GraphView> viewNamed{
      {"op", GraphView::Op}, {"object", GraphView::Object}, {"bag", GraphView::Bag}, {"lowering", GraphView::Lowering}};
  const GraphView view = viewNamed.at(arguments.view);
  const passes::Timeline timeline =
      runTimeline(arguments, openModel(arguments), view == GraphView::Lowering ? "default" : "none");
  reportDiagnostics(timeline.stages.front().diagnostics, report);
  const Model& stage = timeline.stages.back().model;
  require(arguments.subgraph == 0 || arguments.subgraph < stage.modules().size(),
          "the model has {} subgraphs, so there is no subgraph {}", stage.modules().size(), arguments.subgraph);

  // Text is measured with fonts, which need an application, though no display.
  qputenv("QT_QPA_PLATFORM", "offscreen");
  QLoggingCategory::setFilterRules("default.warning=false");  // Such as that there is no desktop session.
  int argc = 1;
  std::string name = "passlens";
  std::array<char*, 2> argv{name.data(), nullptr};
  const QGuiApplication application(argc, argv.data());
  views::exportGraph(stage, {arguments.subgraph}, view, arguments.output);
  report.json["file"] = arguments.output;
  timeline.result();
}

}  // namespace passlens::app
