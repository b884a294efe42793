// An attention mask hides scores from a Softmax by adding a huge negative constant. A smaller one does as well.
#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

struct MaskLimits {
  float largest = 0;             ///< Constants of a greater magnitude are replaced.
  float value = 0;               ///< The magnitude that they get.
  bool addsFloor = false;        ///< Whether the scores are kept above half of that, for rows that are hidden entirely.
  std::string_view tooLargeFor;  ///< "a GPU".
};

/// Replaces the operator's constants that are such masks, and declines those that are large for another purpose.
void clampMaskOperands(const Site<Instr>& site, const MaskLimits& limits);

/// The Softmaxes that its constants of a greater magnitude than `largest` are masks of.
std::vector<InstrId> softmaxesMaskedBy(const Module& module, InstrId instr, float largest);

}  // namespace passlens::passes
