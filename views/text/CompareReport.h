// What the window, batch mode and the HTML report all say of a comparison.
#pragma once

#include "engine/compare/CompareRequest.h"
#include "views/text/Table.h"

namespace passlens::views {

namespace compare = engine::compare;

/// "on" and the back ends that are asked for, and then "in float16" if that applies.
std::string placeText(const engine::RunOptions& run);
/// "31.2 dB", "exact".
std::string sqnrText(double sqnr);
/// "0.0123 (3.1 steps)".
std::string maxErrorText(const compare::ErrorMeasure& error, std::optional<double> step);
/// "#4 Conv2D", or "input".
std::string operatorText(const compare::TensorSite& site);
/// "1 signature, 1 step, 3 given inputs, 1 output; 11 of 12 activations are paired".
std::string scopeText(const compare::CompareReport& report);
/// "SQNR 21.0 dB, cosine 0.996, maximum error ...".
std::string outputText(const engine::OutputError& output);
/// Its name, with its signature's if the outputs are of several.
std::string outputName(const compare::CompareReport& report, const engine::OutputError& output);

/// The indices of all paired tensors: the ranking, and then the rest in program order.
std::vector<std::size_t> rankedTensors(const compare::Comparison& result);
/// Where a tensor's operator, or else the tensor, is on the side that is shown.
Location locationOf(const compare::CompareReport& report, const compare::TensorComparison& tensor);
/// As its author wrote it, in A (0) or B (1).
std::string tensorName(const compare::CompareReport& report, const compare::TensorComparison& tensor, std::size_t side);
/// Its rows are those of rankedTensors().
Table rankingTable(const compare::CompareReport& report);

}  // namespace passlens::views
