#include "app/tools/Tools.h"

namespace passlens::app {

void addCompareTool(MainWindow& /*window*/) {}

}  // namespace passlens::app
