// The Quantize and Dequantize operators at the edges of what is quantised.
//
// An operator that becomes an integer one keeps its result, and gives its float readers a twin of it through a
// Dequantize. When such a reader becomes an integer one in turn, it reads the result directly. So the model is right
// after each step, and conversions remain only where the precision changes.
#pragma once

#include "passes/quantize/Ranges.h"

namespace passlens::passes::quantize {

/// The integer tensor that a Dequantize makes this one from. None if it has another source.
ObjectId integerSourceOf(const Module& module, ObjectId tensor);

/// The float tensor on that grid, for `reader`: its source, or the result of a Quantize that is added if need be.
ObjectId convertedFor(Editor& editor, InstrId reader, ObjectId tensor, const Grid& grid);

/// Puts the tensor on the grid. Its readers get a float twin, which is made after `writer`, or first of all.
void quantizeInPlace(Editor& editor, ObjectId tensor, const Grid& grid, InstrId writer);

/// A new tensor like this one, but of another type.
ObjectId addTwin(Editor& editor, ObjectId tensor, const TensorSpec& spec);

/// A free Quantize or Dequantize, as the result's type demands.
InstrId addConversion(Editor& editor, ObjectId source, ObjectId result, Origins origins);

/// Erases the Dequantize that makes the tensor, if nothing needs that any more.
void dropTwinIfUnread(Editor& editor, ObjectId tensor);

}  // namespace passlens::passes::quantize
