// Which precisions a runtime has for an operator, and what its integer kernel demands of the scales.
#pragma once

#include "passes/quantize/Precision.h"
#include "passes/quantize/Ranges.h"

namespace passlens::passes::quantize {

/// Runtimes that have the same kernels.
enum class KernelSet : std::uint8_t { Litert, LitertGpu, Micro, EthosU, Onert };
/// "litert", "litert-gpu", "micro", "ethos-u", "onert".
std::string_view nameOf(KernelSet kernels);
/// Throws InvalidInput if there is no such set.
KernelSet kernelSetNamed(std::string_view name);

/// Whether it has any precision with narrow weights and float activations.
bool expandsWeights(KernelSet kernels);

/// How the scale of an integer operator's result comes about.
enum class Scaling : std::uint8_t {
  Free,      ///< It is chosen from the result's range.
  Fixed,     ///< The kernel has only one.
  Copied,    ///< The operator only picks elements of its input, and so keeps that one's scale.
  Averaged,  ///< It keeps the input's scale too, but rounds anew.
  Merged,    ///< It picks from several inputs, which must all have the result's scale.
};
Scaling scalingOf(OpKind kind);

/// Why the float32 operator cannot have this precision, or nothing if it can.
std::optional<std::string> obstacleToPrecision(const Module& module, InstrId instr, const Operation& operation,
                                               Precision precision, KernelSet kernels);

/// That precision, or else the most similar one that the operator can have.
Precision nearestPrecision(const Module& module, InstrId instr, const Operation& operation, Precision wanted,
                           KernelSet kernels);

/// Whether a Cast from integers may keep them as they are in this type, with room for larger ones than were seen.
bool castFits(const Range& seen, ElementType type);

/// Whether the kernel takes only one scale for all of the weights.
bool needsOneScale(const Operation& operation, Precision precision, KernelSet kernels);

/// Whether the operator reads or writes float32, and is more than a conversion.
bool computesFloats(const Module& module, const Operation& operation);

}  // namespace passlens::passes::quantize
