// Reads the choices out of a model that someone else has quantised, to start from them.
#pragma once

#include "engine/quantize/Choices.h"

namespace passlens::engine::quantize {

/// Sets the types of the recipe's inputs and outputs to those that the model has where the source has floats.
void takeInterfaceOf(const Model& quantized, const Model& source, Recipe& recipe);

/// Whether it has quantised operators, and no float ones.
bool hasOnlyIntegers(const Model& quantized);

/// The precision that each node's counterpart has, or the nearest that the node can have. One without a counterpart
/// gets the most usual. Throws InvalidInput if the models have too little in common, or if that one is not quantised.
Assignment assignmentOf(const Model& quantized, const Model& source, const Choices& choices);

}  // namespace passlens::engine::quantize
