#pragma once

#include "passes/debugger/StageRun.h"
#include "passes/debugger/Timeline.h"
#include "runtime/Comparison.h"

namespace passlens::passes {

struct ValueMismatch {
  std::size_t stage = 0;
  std::string message;
};

/// Runs the first stage and each that differs from the one before, and names the first whose outputs move away from
/// those of the stage before it. Outputs that depend on an unsupported operator are not compared.
std::optional<ValueMismatch> checkValues(const Timeline& timeline, std::span<const Tensor> inputs, RunOptions options,
                                         const runtime::Tolerance& tolerance = {}, const std::stop_token& stop = {});

}  // namespace passlens::passes
