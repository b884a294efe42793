#pragma once

namespace passlens::app {

/// Runs `passlens [MODEL] [options]`, which opens the window, and returns the exit status.
int runWindow(int argc, char** argv);

}  // namespace passlens::app
