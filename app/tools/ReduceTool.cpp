#include "app/tools/Tools.h"

namespace passlens::app {

void addReduceTool(MainWindow& /*window*/) {}

}  // namespace passlens::app
