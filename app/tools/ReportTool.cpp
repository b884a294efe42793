#include "app/tools/Tools.h"

namespace passlens::app {

void addReportTool(MainWindow& /*window*/) {}

}  // namespace passlens::app
