// Detectors that are exported without their last steps: each grid over the picture has outputs of its own.
#pragma once

#include "engine/answers/ModelOutputs.h"

namespace passlens::engine {

/// The family whose grids the outputs look like, if any.
Meaning::Grids familyOfGrids(const ModelOutputs& outputs);

/// The least and the greatest score that the grids store. Throws InvalidInput, as joinGrids() does.
std::pair<double, double> rangeOfGridScores(const ModelOutputs& outputs, const Meaning& meaning);

struct JoinedGrids {
  Tensor rows;      ///< One for each box of each grid, from the finest grid: the box, and then its class scores.
  Meaning meaning;  ///< Of those rows.
};

/// Throws InvalidInput if the outputs are not the grids of that family.
JoinedGrids joinGrids(const ModelOutputs& outputs, const Meaning& meaning);

}  // namespace passlens::engine
