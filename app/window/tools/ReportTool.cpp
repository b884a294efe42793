// Saves the open model's timeline and its last comparison as one HTML file.
#include <QFileInfo>

#include "app/window/tools/CompareTool.h"
#include "app/window/tools/Tools.h"
#include "app/window/workbench/FileDialogs.h"
#include "core/formats/Files.h"
#include "views/report/HtmlReport.h"

namespace passlens::app {
namespace {

void saveReport(Workbench& bench) {
  const Document& document = bench.document();
  const QString file =
      askWhereToWrite(&bench.window(), "Save a report", stemOf(document.file()) + "-report", {"HTML (*.html)"});
  if (file.isEmpty() || !document.snapshot()) return;
  const views::ReportContents contents{QFileInfo(document.file()).fileName().toStdString(),
                                       document.pipeline().toStdString(), document.snapshot()->timeline,
                                       bench.window().findChild<CompareTool*>()->report(), "Nothing was compared."};
  bench.jobs().exportTo(file, [contents](const std::filesystem::path& path, const std::stop_token& stop) {
    writeFile(path, views::htmlReport(contents, stop));
  });
}

}  // namespace

void addReportTool(QMenu* menu, Workbench& bench) {
  addToolAction(menu, bench, "report", "Save an HTML re&port…", {}, [&bench] { saveReport(bench); });
}

}  // namespace passlens::app
