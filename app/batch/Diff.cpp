#include "app/batch/CommandLine.h"

namespace passlens::app {

void addDiffCommand(CommandLine& /*line*/) {}

}  // namespace passlens::app
