#include "app/tools/Tools.h"

namespace passlens::app {

void addCheckTool(MainWindow& /*window*/) {}

}  // namespace passlens::app
