// The 16-bit approximations of integer LSTMs. Qn has n integer bits and 15 - n fraction bits. Their rounding errors are
// part of the numeric contract.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace passlens::runtime::reference::recurrent {

template <class T>
T saturated(std::int64_t value) {
  return static_cast<T>(std::clamp<std::int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

/// Qm times Qn gives Q(m + n).
inline std::int16_t shortProduct(std::int16_t a, std::int16_t b) {
  return saturated<std::int16_t>((a * b + (1 << 14)) >> 15);
}

/// From Q3 to Q0.
std::int16_t shortLogistic(std::int16_t x);

/// From up to 6 integer bits to Q0.
std::int16_t shortTanh(std::int16_t x, int integerBits = 3);

}  // namespace passlens::runtime::reference::recurrent
