#pragma once

#include "core/ir/Model.h"
#include "core/ir/Operation.h"

namespace passlens::engine::compare {

/// Whether it is a product of floats and integer weights, which quantises its input before it multiplies.
bool isHybrid(const Module& module, const Operation& operation);

/// Whether the model rounds floats that it has computed to integers: in a Quantize, or in a hybrid operator. A value
/// that lies halfway between two levels then turns the last bit of a float into a whole step, so two right
/// implementations of the model give outputs that are far apart.
bool quantisesAtRunTime(const Model& model);

}  // namespace passlens::engine::compare
