// The loops in this folder are the kernels of the reference back end, and of the C++ that `emit` writes. They are C++17
// with no heap, no exceptions and no mutable globals, and they trust their parameters. They must also compile where
// int32_t is a long, which is why std::min and its kin are told their type.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace passlens::loops {

using Index = std::ptrdiff_t;

template <class T>
struct Clamp {
  T min;
  T max;

  /// A NaN passes through.
  T operator()(T value) const { return std::min(std::max(value, min), max); }
};

template <class T>
T saturated(std::int64_t value) {
  return static_cast<T>(std::clamp<std::int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Integer arithmetic that wraps instead of overflowing.
template <class T>
T sumOf(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<std::uint64_t>(a) + b);
  return a + b;
}
template <class T>
T differenceOf(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<std::uint64_t>(a) - b);
  return a - b;
}
template <class T>
T productOf(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<std::uint64_t>(a) * b);
  return a * b;
}

/// The quotient with ties rounded away from zero. The divisor is positive.
inline std::int64_t roundedQuotient(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + (dividend > 0 ? divisor : -divisor) / 2) / divisor;
}

/// The rows of a tensor, of which only the latest `held` need be in memory: each takes the place of an earlier one.
template <class T>
struct Rows {
  T* data;
  Index length;
  Index held;

  T* operator[](Index row) const { return data + row % held * length; }
};

}  // namespace passlens::loops
