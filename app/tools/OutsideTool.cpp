#include "app/tools/Tools.h"

namespace passlens::app {

void addOutsideTool(MainWindow& /*window*/) {}

}  // namespace passlens::app
