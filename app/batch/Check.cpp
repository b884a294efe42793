#include "app/batch/CommandLine.h"

namespace passlens::app {

void addCheckCommand(CommandLine& /*line*/) {}

}  // namespace passlens::app
