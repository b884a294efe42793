// What it takes to set a model up in TFLite Micro, beyond the arena's size.
#pragma once

#include "engine/target/TargetReport.h"

namespace passlens::engine {

/// The declaration of a MicroMutableOpResolver, and a call that adds each of the model's operators.
std::string opResolverFor(const Model& shipped);

/// Inputs and outputs count too, since Micro keeps them in its arena. Nothing for a module without operators.
std::optional<PeakTensors> peakTensorsOf(const Module& module);

}  // namespace passlens::engine
