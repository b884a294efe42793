// What the quantiser has to say, in the same words for the window and for batch mode.
#pragma once

#include "engine/quantize/Quantize.h"

namespace passlens::views {

/// "2.9 MB, 0.281 of the source".
std::string candidateSizeText(const engine::quantize::Workshop& workshop, const engine::quantize::Candidate& candidate);

/// "31.2 dB on 10 held-back inputs, and the same top class for 9".
std::string heldBackText(const engine::quantize::Workshop& workshop, std::span<const engine::OutputError> outputs);

/// How many operators have each precision, the most usual first.
std::vector<std::pair<engine::quantize::Precision, std::size_t>> precisionCounts(
    const engine::quantize::Workshop& workshop, const engine::quantize::Candidate& candidate);
/// "40 int8-dynamic, 12 float32".
std::string precisionsText(const engine::quantize::Workshop& workshop, const engine::quantize::Candidate& candidate);

/// "#3 Conv2D stem.conv", or "#3 to #7, 5 operators from stem.conv on".
std::string operatorsText(const Model& stage, std::span<const Location> instrs);

/// "+12 kB".
std::string signedSizeText(double bytes);

/// The whole report, for a terminal.
std::string quantizeText(const engine::quantize::QuantizeReport& report);

}  // namespace passlens::views
