#pragma once

#include "passes/debugger/StageRun.h"
#include "passes/debugger/Stepping.h"
#include "runtime/Comparison.h"

namespace passlens::passes {

struct ValueMismatch {
  Moment moment;           ///< Just after the rewrite that is to blame.
  ObjectId tensor;         ///< The first of the entry module whose value moved, if one can be told.
  std::string tensorName;  ///< As describe() gives it.
  std::string message;
};

/// The first rewrite after which the outputs are further from those of the first stage than the tolerance allows.
/// Each rewrite is checked by running only what it touched, on cached values; each pass by running its stage as it is,
/// with its back ends and its memory plan. Outputs that depend on an unsupported operator are not compared.
std::optional<ValueMismatch> checkValues(const Timeline& timeline, std::span<const Tensor> inputs, RunOptions options,
                                         const runtime::Tolerance& tolerance = {}, const std::stop_token& stop = {});

}  // namespace passlens::passes
