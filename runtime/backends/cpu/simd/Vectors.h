// The widest vectors of the instruction set that this file is compiled for. Floats are Eigen's packets and integers
// are the compiler's vectors of the same size. This is the only file with intrinsics, for what both of those lack.
#pragma once

#include <cstring>
#include <type_traits>

#include <Eigen/Core>

#include "runtime/backends/cpu/simd/Microkernels.h"

/// Loops over registers must vanish, or their arrays end up in memory.
#define PASSLENS_UNROLL _Pragma("GCC unroll 32")
#define PASSLENS_INLINE [[gnu::always_inline]] inline

#if defined(__SANITIZE_THREAD__)
#define PASSLENS_CHECKS_RACES
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define PASSLENS_CHECKS_RACES
#endif
#endif

namespace passlens::runtime::cpu::simd {

using Eigen::internal::pmadd;
using Eigen::internal::pmax;
using Eigen::internal::pmin;

using Floats = Eigen::internal::packet_traits<float>::type;
constexpr int kVectorBytes = sizeof(Floats);
constexpr int kLanes = kVectorBytes / 4;

using Bytes [[gnu::vector_size(kVectorBytes)]] = std::uint8_t;
using Shorts [[gnu::vector_size(kVectorBytes)]] = std::int16_t;
using Ints [[gnu::vector_size(kVectorBytes)]] = std::int32_t;
using Unsigneds [[gnu::vector_size(kVectorBytes)]] = std::uint32_t;
using Longs [[gnu::vector_size(kVectorBytes)]] = std::uint64_t;
using LaneBytes [[gnu::vector_size(kLanes)]] = std::uint8_t;
using LaneWords [[gnu::vector_size(2 * kLanes)]] = std::int16_t;
using HalfChars [[gnu::vector_size(kVectorBytes / 2)]] = std::int8_t;

#if defined(__AVX512VNNI__)
constexpr const char* kName = "AVX-512";
constexpr int kRegisters = 32;
#elif defined(__AVX2__)
constexpr const char* kName = "AVX2";
constexpr int kRegisters = 16;
#elif defined(__aarch64__)
constexpr const char* kName = "NEON";
constexpr int kRegisters = 32;
#else
constexpr const char* kName = "SSE2";
constexpr int kRegisters = 16;
#endif

/// Each source file fills in its part of the table.
void addProducts(Microkernels& table);
void addWinograd(Microkernels& table);
void addBlockwise(Microkernels& table);
void addWindows(Microkernels& table);
void addRows(Microkernels& table);
void addWords(Microkernels& table);

constexpr std::int64_t wholeVectors(std::int64_t channels) { return (channels + kLanes - 1) / kLanes * kLanes; }

template <class To, class From>
PASSLENS_INLINE To as(From bits) {
  return __builtin_bit_cast(To, bits);
}

#ifdef PASSLENS_CHECKS_RACES
/// Volatile, so that it never becomes a call of memcpy, which ThreadSanitizer intercepts.
__attribute__((noinline, no_sanitize("thread"))) inline void copyUnchecked(void* to, const void* from,
                                                                           std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) static_cast<char*>(to)[i] = static_cast<const volatile char*>(from)[i];
}
#endif

/// The first byte must lie within an operand. The others may reach into a neighbour that another thread writes, if
/// nothing is made of them, so ThreadSanitizer is shown only the first.
template <class Value = Floats>
PASSLENS_INLINE Value load(const void* from) {
  Value value;
#ifdef PASSLENS_CHECKS_RACES
  [[maybe_unused]] const char first = *static_cast<const volatile char*>(from);
  copyUnchecked(&value, from, sizeof value);
#else
  std::memcpy(&value, from, sizeof value);
#endif
  return value;
}

template <class Value>
PASSLENS_INLINE void store(void* to, Value value) {
  std::memcpy(to, &value, sizeof value);
}

PASSLENS_INLINE Floats splat(float value) { return Eigen::internal::pset1<Floats>(value); }
PASSLENS_INLINE Ints splat(std::int32_t value) { return Ints{} + value; }
PASSLENS_INLINE Floats toFloats(Ints values) { return __builtin_convertvector(values, Floats); }
PASSLENS_INLINE Ints truncate(Floats values) { return __builtin_convertvector(values, Ints); }

/// A NaN passes through.
PASSLENS_INLINE Floats clamp(Floats values, Bounds bounds) {
  return pmin(pmax(values, splat(bounds.min)), splat(bounds.max));
}

template <class Integers>
PASSLENS_INLINE Integers clamp(Integers values, Integers min, Integers max) {
  values = values < min ? min : values;
  return values > max ? max : values;
}

/// As std::max, which passes over a NaN on its right.
PASSLENS_INLINE Floats greater(Floats a, Floats b) {
#if defined(__aarch64__)
  return a < b ? b : a;
#else
  return pmax(a, b);
#endif
}

/// The same for std::min.
PASSLENS_INLINE Floats lesser(Floats a, Floats b) {
#if defined(__aarch64__)
  return b < a ? b : a;
#else
  return pmin(a, b);
#endif
}

PASSLENS_INLINE Ints laneIndices() {
  static constexpr std::int32_t kIndices[kMostLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(kIndices);
}

/// True in the first `count` lanes.
PASSLENS_INLINE Ints firstLanes(std::int64_t count) { return laneIndices() < static_cast<std::int32_t>(count); }

/// Of the result of a comparison.
PASSLENS_INLINE bool anyLane(Ints truths) { return Eigen::internal::predux_any(as<Floats>(truths)); }

template <class Value>
using HalfOf = std::conditional_t<
    sizeof(Value) == 32, HalfChars,
    std::conditional_t<sizeof(Value) == 16, std::uint64_t,
                       std::conditional_t<sizeof(Value) == 8, std::uint32_t,
                                          std::conditional_t<sizeof(Value) == 4, std::uint16_t, std::uint8_t>>>>;

/// Stores the first `bytes` of a value, which has more, by halving it in registers.
template <class Value>
PASSLENS_INLINE void storePart(std::byte* to, Value value, std::int64_t bytes) {
  if constexpr (sizeof value > 1) {
    auto rest = load<HalfOf<Value>>(&value);
    if (bytes & sizeof rest) {
      store(to, rest);
      to += sizeof rest;
      rest = load<HalfOf<Value>>(reinterpret_cast<std::byte*>(&value) + sizeof rest);
    }
    storePart(to, rest, bytes);
  }
}

/// Stores no more than `bytes` of the vector.
template <class Vector>
PASSLENS_INLINE void storeUpTo(void* to, Vector value, std::int64_t bytes) {
  if (bytes >= static_cast<std::int64_t>(sizeof value)) [[likely]]
    return store(to, value);
#if defined(__AVX512VNNI__)
  const std::uint64_t mask = (std::uint64_t{1} << bytes) - 1;
  if constexpr (sizeof value == 64) {
    _mm512_mask_storeu_epi8(to, mask, as<__m512i>(value));
  } else if constexpr (sizeof value == 32) {
    _mm256_mask_storeu_epi8(to, mask, as<__m256i>(value));
  } else {
    _mm_mask_storeu_epi8(to, mask, as<__m128i>(value));
  }
#else
  storePart(static_cast<std::byte*>(to), value, bytes);
#endif
}

/// One unsigned byte into each lane.
PASSLENS_INLINE Ints loadLaneBytes(const std::byte* from) {
#if defined(__AVX512VNNI__)
  return as<Ints>(_mm512_cvtepu8_epi32(load<__m128i>(from)));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<std::int64_t>(from))));
#else
  const auto bytes = as<Bytes>(Ints{load<std::int32_t>(from)});
  return as<Ints>(__builtin_shufflevector(bytes, Bytes{}, 0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 3, 16, 16, 16));
#endif
}

/// One int16 value into each lane.
PASSLENS_INLINE Ints loadLaneWords(const std::byte* from) {
#if defined(__AVX512VNNI__)
  return as<Ints>(_mm512_cvtepi16_epi32(load<__m256i>(from)));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_cvtepi16_epi32(load<__m128i>(from)));
#else
  const auto words = as<Shorts>(Longs{load<std::uint64_t>(from)});
  return as<Ints>(__builtin_shufflevector(words, words, 0, 0, 1, 1, 2, 2, 3, 3)) >> 16;
#endif
}

/// Of lanes that hold int16 values.
PASSLENS_INLINE LaneWords lowWords(Ints values) {
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
  const auto both = as<__m256i>(values);
  return as<LaneWords>(_mm_packs_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
#else
  return __builtin_convertvector(values, LaneWords);
#endif
}

/// Half a vector of signed bytes into 16 bits each.
PASSLENS_INLINE Shorts loadWidened(const std::byte* from) {
#if defined(__AVX512VNNI__)
  return as<Shorts>(_mm512_cvtepi8_epi16(load<__m256i>(from)));
#elif defined(__AVX2__)
  return as<Shorts>(_mm256_cvtepi8_epi16(load<__m128i>(from)));
#else
  return __builtin_convertvector(load<HalfChars>(from), Shorts);
#endif
}

/// The low byte of each lane.
PASSLENS_INLINE LaneBytes lowBytes(Ints values) {
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
  const __m256i halves = _mm256_shuffle_epi8(as<__m256i>(values), _mm256_set1_epi32(0x0C080400));
  const __m128i joined = _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
  return as<LaneBytes>(_mm_cvtsi128_si64(joined));
#else
  return __builtin_convertvector(values, LaneBytes);
#endif
}

/// Four vectors as bytes, in their order, with the offset added and saturated to [0, 255].
PASSLENS_INLINE Bytes narrowFour(Ints a, Ints b, Ints c, Ints d, Shorts offset) {
#if defined(__AVX512VNNI__)
  const auto pair = [&](Ints x, Ints y) {
    return _mm512_adds_epi16(_mm512_packs_epi32(as<__m512i>(x), as<__m512i>(y)), as<__m512i>(offset));
  };
  const auto quads = as<Ints>(_mm512_packus_epi16(pair(a, b), pair(c, d)));
  return as<Bytes>(__builtin_shufflevector(quads, quads, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
#elif defined(__AVX2__)
  const auto pair = [&](Ints x, Ints y) {
    return _mm256_adds_epi16(_mm256_packs_epi32(as<__m256i>(x), as<__m256i>(y)), as<__m256i>(offset));
  };
  const auto quads = as<Ints>(_mm256_packus_epi16(pair(a, b), pair(c, d)));
  return as<Bytes>(__builtin_shufflevector(quads, quads, 0, 4, 1, 5, 2, 6, 3, 7));
#elif defined(__aarch64__)
  const auto pair = [&](Ints x, Ints y) { return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x), y), offset); };
  return vqmovun_high_s16(vqmovun_s16(pair(a, b)), pair(c, d));
#else
  const auto pair = [&](Ints x, Ints y) {
    return _mm_adds_epi16(_mm_packs_epi32(as<__m128i>(x), as<__m128i>(y)), as<__m128i>(offset));
  };
  return as<Bytes>(_mm_packus_epi16(pair(a, b), pair(c, d)));
#endif
}

/// The signed 64-bit products of the low halves.
PASSLENS_INLINE Longs multiplyLow(Longs a, Longs b) {
#if defined(__AVX512VNNI__)
  return as<Longs>(_mm512_mul_epi32(as<__m512i>(a), as<__m512i>(b)));
#elif defined(__AVX2__)
  return as<Longs>(_mm256_mul_epi32(as<__m256i>(a), as<__m256i>(b)));
#elif defined(__aarch64__)
  return as<Longs>(vmull_s32(vmovn_s64(as<int64x2_t>(a)), vmovn_s64(as<int64x2_t>(b))));
#else
  const auto product = [&](int i) -> std::uint64_t { return std::int64_t{as<Ints>(a)[i]} * as<Ints>(b)[i]; };
  return Longs{product(0), product(2)};
#endif
}

/// Adds two products of 16-bit values to each lane.
PASSLENS_INLINE Ints addWordProducts(Ints sums, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  return as<Ints>(_mm512_dpwssd_epi32(as<__m512i>(sums), as<__m512i>(a), as<__m512i>(b)));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_add_epi32(as<__m256i>(sums), _mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b))));
#elif defined(__aarch64__)
  const auto x = as<int16x8_t>(a);
  const auto y = as<int16x8_t>(b);
  return vaddq_s32(sums, vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#else
  return as<Ints>(_mm_add_epi32(as<__m128i>(sums), _mm_madd_epi16(as<__m128i>(a), as<__m128i>(b))));
#endif
}

#if defined(__AVX512VNNI__)
#define PASSLENS_BYTE_PRODUCTS
/// Adds four products of an unsigned and a signed byte to each lane.
PASSLENS_INLINE Ints addByteProducts(Ints sums, Ints a, Ints b) {
  return as<Ints>(_mm512_dpbusd_epi32(as<__m512i>(sums), as<__m512i>(a), as<__m512i>(b)));
}
#endif

#if defined(__AVX2__) && !defined(__AVX512VNNI__)
/// These sums are two of 16 bits in each lane, which hold so many calls of addNibbleProducts().
constexpr int kMostNibbleAdditions = 8;
PASSLENS_INLINE Ints addNibbleProducts(Ints sums, Ints values, Ints nibbles) {
  return as<Ints>(_mm256_add_epi16(as<__m256i>(sums), _mm256_maddubs_epi16(as<__m256i>(values), as<__m256i>(nibbles))));
}
PASSLENS_INLINE Ints totalOfNibbleProducts(Ints sums) { return addWordProducts(Ints{}, sums, splat(0x10001)); }
#else
constexpr int kMostNibbleAdditions = 64;
/// Adds four products of an unsigned byte and one from -8 to 7 to each lane. Only totalOfNibbleProducts() can read the
/// sums.
PASSLENS_INLINE Ints addNibbleProducts(Ints sums, Ints values, Ints nibbles) {
#ifdef PASSLENS_BYTE_PRODUCTS
  return addByteProducts(sums, values, nibbles);
#else
  const auto even = as<Ints>(as<Shorts>(as<Unsigneds>(nibbles) << 8) >> 8);
  sums = addWordProducts(sums, values & 0x00FF00FF, even);
  return addWordProducts(sums, values >> 8 & 0x00FF00FF, as<Ints>(as<Shorts>(nibbles) >> 8));
#endif
}
PASSLENS_INLINE Ints totalOfNibbleProducts(Ints sums) { return sums; }
#endif

/// From a table of 256 entries, by the low byte of each lane.
PASSLENS_INLINE Ints lookUpLanes(const std::int32_t* table, Ints indices) {
#if defined(__AVX512VNNI__)
  const auto among32 = [&](int first) {
    return as<Ints>(_mm512_permutex2var_epi32(load<__m512i>(table + first), as<__m512i>(indices),
                                              load<__m512i>(table + first + 16)));
  };
  const auto among64 = [&](int first) { return (indices & 32) != 0 ? among32(first + 32) : among32(first); };
  const auto among128 = [&](int first) { return (indices & 64) != 0 ? among64(first + 64) : among64(first); };
  return (indices & 128) != 0 ? among128(128) : among128(0);
#elif defined(__AVX2__)
  return as<Ints>(_mm256_i32gather_epi32(table, as<__m256i>(indices & 255), 4));
#else
  return Ints{table[indices[0] & 255], table[indices[1] & 255], table[indices[2] & 255], table[indices[3] & 255]};
#endif
}

#if defined(__AVX512VNNI__)
#define PASSLENS_BYTE_TABLES
/// From a table of 256 bytes, which it reads as pairs.
PASSLENS_INLINE Bytes lookUpBytes(const std::byte* table, Bytes indices) {
  using Pairs [[gnu::vector_size(kVectorBytes)]] = std::uint16_t;
  const auto entries = [&](Pairs index) {
    const auto among128 = [&](int first) {
      return as<Pairs>(_mm512_permutex2var_epi16(load<__m512i>(table + first), as<__m512i>(index >> 1),
                                                 load<__m512i>(table + first + 64)));
    };
    return ((index & 128) != 0 ? among128(128) : among128(0)) >> (index << 3 & 8);
  };
  return as<Bytes>((entries(as<Pairs>(indices)) & 255) | entries(as<Pairs>(indices) >> 8) << 8);
}
#endif

#if defined(__AVX512VNNI__)
#define PASSLENS_SCALES_BY_POWERS
/// values * 2^powers, but zero where `test` is below `least`.
PASSLENS_INLINE Floats scaledUnlessBelow(Floats values, Floats powers, Floats test, float least) {
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(test, splat(least), _CMP_NLT_UQ), values, powers);
}
#endif

/// The sum wraps.
PASSLENS_INLINE std::int32_t sumOfLanes(Unsigneds lanes) {
  std::uint32_t sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return static_cast<std::int32_t>(sum);
}

/// 8-bit values less their zero point.
PASSLENS_INLINE Ints loadCentred(const std::byte* from, ByteCoding coding) {
  return (loadLaneBytes(from) ^ coding.flip) - coding.zeroPoint;
}

/// Stores compute(index) for every vector of `count` elements.
template <class Element, class Compute>
PASSLENS_INLINE void fill(Element* output, std::int64_t count, Compute compute) {
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(output + i, compute(i));
  if (i < count) storeUpTo(output + i, compute(i), ((count - i) & (kLanes - 1)) * sizeof(Element));
}

/// Ties go away from zero, and a NaN becomes the lower bound.
PASSLENS_INLINE Ints roundWithin(Floats values, Bounds bounds) {
  values = pmin(greater(splat(bounds.min), values), splat(bounds.max));
  const Ints justBelowHalf = (as<Ints>(values) & INT32_MIN) | as<std::int32_t>(0.49999997F);
  return truncate(values + as<Floats>(justBelowHalf));
}

/// Calls visit(std::integral_constant) with whichever of the values is `chosen`, to turn it into a template argument.
template <auto... kValues, class Value, class Visit>
PASSLENS_INLINE void choose(Value chosen, Visit visit) {
  static_cast<void>(((chosen == kValues && (visit(std::integral_constant<Value, kValues>()), true)) || ...));
}

}  // namespace passlens::runtime::cpu::simd
