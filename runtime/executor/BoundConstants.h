#pragma once

#include "core/ir/Model.h"

namespace passlens::runtime {

/// The plan with the bytes of each constant taken from GlobalData, at the constant's offset. Every back end reads its
/// constants from the result, so constants that share an offset also share their memory.
Model withBoundConstants(Model plan);

}  // namespace passlens::runtime
