// With BackendOptions::float16, an operator that `vulkan` declined still sees and gives only values that 16 bits can
// hold. A phone's GPU may well take that operator, so a fallback must not hide its overflow.
#pragma once

#include "core/ir/Module.h"
#include "runtime/Backend.h"

namespace passlens::runtime {

/// Whether the instruction is on the host only because a device declined it.
bool fellBackFromDevice(const Instr& instr);

/// Rounds each element of a float32 tensor to the nearest 16-bit float, in place. Leaves other types alone.
void roundToFloat16(const TensorRef& tensor);

/// The same tensor with rounded elements, in memory of its own if it is of float32.
TensorRef roundedCopyOf(const TensorRef& tensor);

}  // namespace passlens::runtime
