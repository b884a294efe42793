#pragma once

#include "runtime/backends/cpu/Routine.h"

namespace passlens::runtime::cpu {

/// The same product with its constant weights as they are packed from: int4 widened to int8, and the integer matrices
/// of a BatchMatMul transposed. Nothing if they are in that form already. In a trial the new weights are all zero.
std::optional<OpCall> withPackableWeights(const OpCall& call, Machine machine);

}  // namespace passlens::runtime::cpu
