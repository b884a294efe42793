// A comparison, and what the window, batch mode and the HTML report all say of it.
#pragma once

#include "views/compare/CompareInputs.h"
#include "views/graph/SceneQueries.h"
#include "views/panels/Table.h"

namespace passlens::views {

struct CompareRequest {
  compare::Side a;
  std::optional<compare::Side> b;  ///< Or else the dump.
  std::filesystem::path dump;
  std::array<std::string, 2> titles;  ///< Printable: "model.tflite on cpu".
  InputChoice inputs;
  compare::Criterion criterion;
  std::size_t shown = 0;  ///< The side whose graph is on view: 0 for A, 1 for B.

  engine::CallPlan plan() const;
};

struct CompareReport {
  CompareRequest request;  ///< Its sides are entered at the signature whose tensors the result has.
  compare::Comparison result;
};

/// Throws as compareSides() does.
CompareReport runComparison(CompareRequest request, const std::stop_token& stop = {},
                            const compare::Progress& progress = {});

/// "on cpu", "on vulkan in float16".
std::string placeText(const engine::RunOptions& run);
/// "31.2 dB", "exact".
std::string sqnrText(double sqnr);
/// "0.0123 (3.1 steps)".
std::string maxErrorText(const compare::ErrorMeasure& error, std::optional<double> step);
/// "#4 Conv2D", or "input".
std::string operatorText(const compare::TensorSite& site);
/// "1 signature, 1 step, 3 given inputs, 1 output; 11 of 12 activations are paired".
std::string scopeText(const CompareReport& report);
/// "SQNR 21.0 dB, cosine 0.996, maximum error ...".
std::string outputText(const engine::OutputError& output);
/// Its name, with its signature's if the outputs are of several.
std::string outputName(const CompareReport& report, const engine::OutputError& output);

/// The indices of all paired tensors: the ranking, and then the rest in program order.
std::vector<std::size_t> rankedTensors(const compare::Comparison& result);
/// Where a tensor's operator, or else the tensor, is on the side that is shown.
Location locationOf(const CompareReport& report, const compare::TensorComparison& tensor);
/// Its rows are those of rankedTensors().
Table rankingTable(const CompareReport& report);

enum class ErrorShare { Own, Total };
OutsideColours errorColours(const CompareReport& report, ErrorShare share);

}  // namespace passlens::views
