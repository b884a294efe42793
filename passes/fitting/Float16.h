// The range of float16.
#pragma once

namespace passlens::passes {

constexpr float kGreatestFloat16 = 65504;
/// Smaller numbers lose digits, and many GPUs take them for 0.
constexpr float kLeastNormalFloat16 = 0x1p-14F;

}  // namespace passlens::passes
