#include "app/batch/CommandLine.h"

namespace passlens::app {

void addReduceCommand(CommandLine& /*line*/) {}

}  // namespace passlens::app
