// Holds a model's outputs to recorded ones, and records those.
#pragma once

#include "engine/check/Cases.h"
#include "engine/verdict/Verdict.h"

namespace passlens::engine::check {

struct GoldenResult {
  Verdict verdict;
  std::size_t recorded = 0;  ///< Calls whose outputs were written, and so not compared.
};

/// Nothing is written unless the verdict is Same. Throws InvalidInput if there is nothing to compare or record.
GoldenResult checkGolden(const Case& one, const runtime::Tolerance& tolerance, Recording recording);

}  // namespace passlens::engine::check
