#include "app/batch/CommandLine.h"

namespace passlens::app {

void addReportCommand(CommandLine& /*line*/) {}

}  // namespace passlens::app
