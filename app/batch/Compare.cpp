#include "app/batch/CommandLine.h"

namespace passlens::app {

void addCompareCommand(CommandLine& /*line*/) {}

}  // namespace passlens::app
