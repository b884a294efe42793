// The commands that only the program has. Most draw with Qt, or start the program again.
#pragma once

#include "app/commands/CommandLine.h"

namespace passlens::app {

void addGraphCommand(CommandLine& line);
void addRunCommand(CommandLine& line);
void addDiffCommand(CommandLine& line);
void addReduceCommand(CommandLine& line);
void addCheckCommand(CommandLine& line);
void addReportCommand(CommandLine& line);
void addKernelsCommand(CommandLine& line);

}  // namespace passlens::app
