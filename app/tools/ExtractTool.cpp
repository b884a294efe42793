#include "app/tools/Tools.h"

namespace passlens::app {

void addExtractTool(MainWindow& /*window*/) {}

}  // namespace passlens::app
