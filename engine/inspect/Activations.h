// One number for each tensor that a run computes, to colour the graph by.
#pragma once

#include "engine/inspect/RunRecord.h"

namespace passlens::engine {

/// The numeric objects that a run computes, in batches whose values fit in memory together.
std::vector<std::vector<Location>> activationBatches(const Module& module);

/// Runs the stage on the inputs of a run, and gives each activation's greatest value less its least. With a baseline,
/// which runs on the reference back end, it gives the greatest distance from the same tensor there, as a share of that
/// one's greatest magnitude. A stray NaN or infinity gives infinity. Bags, writers, Inputs and Outputs get the most
/// among their objects.
std::map<Location, double> measureActivations(const Model& stage, ModuleId module, const Model* baseline,
                                              const RunRecord& run, const std::stop_token& stop);

}  // namespace passlens::engine
