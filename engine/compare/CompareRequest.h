// A whole comparison, from the files of its inputs to its result.
#pragma once

#include "engine/compare/CompareInputs.h"

namespace passlens::engine::compare {

struct CompareRequest {
  Side a;
  std::optional<Side> b;  ///< Or else one of the next two.
  std::filesystem::path dump;
  /// Compares A with the same stage on a runtime outside PassLens.
  std::function<Comparison(const Side& a, const CallPlan&, const Criterion&, const std::stop_token&)> elsewhere;
  std::array<std::string, 2> titles;  ///< Printable: "model.tflite on cpu".
  InputChoice inputs;
  Criterion criterion;
  std::size_t shown = 0;  ///< The side whose graph is on view: 0 for A, 1 for B.

  CallPlan plan() const;
};

struct CompareReport {
  CompareRequest request;  ///< Its sides are entered at the signature whose tensors the result has.
  Comparison result;
};

/// Throws as compareSides() does.
CompareReport runComparison(CompareRequest request, const std::stop_token& stop = {}, const Progress& progress = {});

}  // namespace passlens::engine::compare
