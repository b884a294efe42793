// The target `cpp`: the model is emitted as C++, built with this machine's compiler, and run.
#pragma once

#include "engine/target/Runner.h"

namespace passlens::engine {

/// As askRunner().
RunnerAnswers askEmittedProgram(const Target& target, std::span<const RunnerJob> jobs, const std::stop_token& stop);

}  // namespace passlens::engine
