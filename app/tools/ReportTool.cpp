// Saves the open model's timeline and its last comparison as one HTML file.
#include <QFileInfo>

#include "app/FileDialogs.h"
#include "app/MainWindow.h"
#include "app/tools/CompareTool.h"
#include "app/tools/Tools.h"
#include "core/formats/Files.h"
#include "views/Paths.h"
#include "views/report/HtmlReport.h"

namespace passlens::app {
namespace {

void saveReport(MainWindow& window, views::Job& job) {
  Document& document = window.document();
  const QString file =
      askWhereToWrite(&window, "Save a report", stemOf(document.file()) + "-report", {"HTML (*.html)"});
  if (file.isEmpty() || !document.snapshot()) return;
  const views::ReportContents contents{QFileInfo(document.file()).fileName().toStdString(),
                                       document.pipeline().toStdString(), document.snapshot()->timeline,
                                       window.findChild<CompareTool*>()->report(), "Nothing was compared."};
  job.start([&document, contents, file](const std::stop_token& stop) {
    writeFile(views::toPath(file), views::htmlReport(contents, stop));
    return [&document, file] { Q_EMIT document.noted("Saved " + file); };
  });
}

}  // namespace

void addReportTool(MainWindow& window) {
  auto* job = new views::Job(&window, "Saving the report");
  window.addToolJob(*job);
  window.addToolAction("report", "Save an HTML re&port…", {}, [&window, job] { saveReport(window, *job); });
}

}  // namespace passlens::app
