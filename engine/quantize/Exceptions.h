// The operators that a candidate treats otherwise than the rest, and what that is worth.
#pragma once

#include <map>

#include "engine/quantize/Workshop.h"

namespace passlens::engine::quantize {

/// Operators in a row that have the same precision.
struct Exception {
  std::vector<Location> instrs;  ///< In Choices::stage.
  Precision precision = Precision::Float32;
  /// Beside the same candidate with the usual precision here. A negative gain is a loss.
  double decibelsGained = 0, bytesAdded = 0, timeAdded = 0;
  bool isMeasured = false;  ///< Otherwise the first two are estimated, as the time always is.
};

/// Those with the greatest effect first. The first `mostMeasured` are measured, by making the candidate without them.
std::vector<Exception> findExceptions(const Workshop& workshop, const Candidate& candidate, std::size_t mostMeasured,
                                      const Progress& progress, const std::stop_token& stop);

/// For each operator, the SQNR that the outputs would have if it alone were int8.
std::map<Location, double> sensitivitiesOf(const Choices& choices);

}  // namespace passlens::engine::quantize
