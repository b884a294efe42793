#pragma once

#include "engine/inputs/Calls.h"
#include "engine/session/Session.h"
#include "engine/timeline/Stepping.h"
#include "engine/verdict/Verdict.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::engine {

struct ValueMismatch {
  Moment moment;           ///< Just after the rewrite that is to blame.
  Location tensor;         ///< The first object whose value moved, if one can be told.
  std::string tensorName;  ///< As describe() gives it.
  std::string message;
};

struct ValueCheck {
  Verdict verdict;
  std::optional<ValueMismatch> mismatch;  ///< If the verdict is Different.
};

/// Finds the first rewrite after which the outputs are further from those of the first stage than the tolerance allows.
/// Each rewrite is checked by running only what it touched, on cached values; each pass by making all calls of the
/// scope on its stage as it is, with its back ends and its memory plan. The inputs are for the options' entry.
ValueCheck checkValues(const Timeline& timeline, std::span<const Tensor> inputs, RunOptions options, Scope scope = {},
                       const runtime::Tolerance& tolerance = {}, const std::stop_token& stop = {});

}  // namespace passlens::engine
