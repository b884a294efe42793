#pragma once

#include <cstdint>

namespace passlens {

enum class OpKind : std::uint16_t {
#define OP(name, ...) name,
#include "core/ops/Operators.def"
#undef OP
};

/// A clamp that an operator applies as it stores its result.
enum class Activation : std::uint8_t { None, ReLU, ReLUN1To1, ReLU6 };

}  // namespace passlens
