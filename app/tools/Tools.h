// The entries of the Tools menu. Each makes an object that the window owns, and must be cheap until it is used.
#pragma once

namespace passlens::app {

class MainWindow;

void addOutsideTool(MainWindow& window);
void addCompareTool(MainWindow& window);
void addExtractTool(MainWindow& window);
void addReduceTool(MainWindow& window);
void addCheckTool(MainWindow& window);
void addReportTool(MainWindow& window);

}  // namespace passlens::app
