#include "app/batch/CommandLine.h"

namespace passlens::app {

void addExtractCommand(CommandLine& /*line*/) {}

}  // namespace passlens::app
