// Saves the open model's timeline and its last comparison as one HTML file.
#include <QFileInfo>

#include "app/FileDialogs.h"
#include "app/MainWindow.h"
#include "app/tools/CompareTool.h"
#include "app/tools/Tools.h"
#include "core/formats/Files.h"
#include "views/report/HtmlReport.h"

namespace passlens::app {
namespace {

void saveReport(MainWindow& window) {
  const Document& document = window.document();
  const QString file =
      askWhereToWrite(&window, "Save a report", stemOf(document.file()) + "-report", {"HTML (*.html)"});
  if (file.isEmpty() || !document.snapshot()) return;
  const views::ReportContents contents{QFileInfo(document.file()).fileName().toStdString(),
                                       document.pipeline().toStdString(), document.snapshot()->timeline,
                                       window.findChild<CompareTool*>()->report(), "Nothing was compared."};
  window.exportTo(file, [contents](const std::filesystem::path& path, const std::stop_token& stop) {
    writeFile(path, views::htmlReport(contents, stop));
  });
}

}  // namespace

void addReportTool(MainWindow& window) {
  window.addToolAction("report", "Save an HTML re&port…", {}, [&window] { saveReport(window); });
}

}  // namespace passlens::app
