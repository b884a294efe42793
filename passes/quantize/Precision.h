// The precisions that an operator can be given.
#pragma once

#include <array>

#include "core/ir/Operation.h"

namespace passlens::passes::quantize {

enum class Precision : std::uint8_t {
  Float32,
  Float16,      ///< Weights only. They are expanded when the model is loaded.
  Int8Weights,  ///< Likewise.
  Int8Dynamic,  ///< The operator rounds its float input to int8 as it runs, by that input's own range.
  Int4,         ///< The same, with 4-bit weights that have a scale for each block.
  Int16,        ///< Activations with calibrated ranges, and int8 weights.
  Int8,
};
inline constexpr std::array kPrecisions{Precision::Float32,     Precision::Float16, Precision::Int8Weights,
                                        Precision::Int8Dynamic, Precision::Int4,    Precision::Int16,
                                        Precision::Int8};

/// "float32", "int8-dynamic".
std::string_view nameOf(Precision precision);
/// Throws InvalidInput, with a list of the names, if there is no such precision.
Precision precisionNamed(std::string_view name);

/// Of the tensors that the operator reads and writes.
ElementType activationType(Precision precision);
ElementType weightType(Precision precision);
/// Whether the activations are integers, whose ranges must be calibrated.
inline bool isStatic(Precision precision) { return activationType(precision) != ElementType::Float32; }

/// Between `assign-precision` and `quantize-operators`, an operator carries its precision as an attribute.
Precision assignedPrecision(const Operation& operation);
/// Whether it also says that its weights may have only one scale in all.
bool hasOneScale(const Operation& operation);
/// Float32 takes the attributes off.
Operation withPrecision(Operation operation, Precision precision, bool oneScale = false);

/// The precision in which an operator works, whether that is only assigned or carried out. Nothing for one that
/// handles no real numbers, or only converts them.
std::optional<Precision> precisionOf(const Module& module, const Operation& operation);

}  // namespace passlens::passes::quantize
