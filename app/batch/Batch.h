#pragma once

namespace passlens::app {

/// Runs `passlens --batch ...` and returns the exit status.
int runBatch(int argc, char** argv);

}  // namespace passlens::app
