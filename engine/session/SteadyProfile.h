#pragma once

#include <chrono>
#include <functional>

#include "engine/session/RunOptions.h"
#include "engine/session/RunResult.h"

namespace passlens::engine {

/// For a profile that was asked for, and for the one that comes with every run in the window.
constexpr std::chrono::milliseconds kAskedProfileBudget{3000}, kIncidentalProfileBudget{700};

/// The times of one run scatter, and those of a first run include cold caches. This runs again, by `measure`, until the
/// times settle or another run would exceed the budget, and gives each instruction its median. The result is from
/// `options`, with a profile. Returns how many runs the medians are of.
int steadyProfile(RunResult& result, RunOptions options, const std::function<RunResult(const RunOptions&)>& measure,
                  std::chrono::milliseconds budget);

}  // namespace passlens::engine
