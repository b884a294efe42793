// Functions that are built on exp(x). Each keeps its digits however small its result is, so that a Log or a division
// after it sees what it would after the reference kernel. Eigen's do not: its exp ends at another argument in each
// instruction set, and its erf has nothing left of the tail.
#pragma once

#include "runtime/backends/cpu/simd/Vectors.h"

namespace passlens::runtime::cpu::simd {

/// From here down, exp(x) is a plain zero. That suits the masked scores of attention, since an underflow is slow.
constexpr float kVanishing = -104;

#ifdef PASSLENS_SCALES_BY_POWERS
/// exp(x) for x <= 89, as a power of two times a polynomial, which is fitted to within 1e-7 of its value.
PASSLENS_INLINE Floats decay(Floats x) {
  constexpr float kRounder = 0x1.8p23F;
  const Floats steps = pmadd(x, splat(1.44269504F), splat(kRounder)) - kRounder;
  const Floats rest = pmadd(steps, splat(-0.693147181F), x);
  Floats series = splat(0.00829029769F);
  PASSLENS_UNROLL
  for (const float factor : {0.0418980222F, 0.16667637F, 0.499991488F, 0.999999707F, 1.0F})
    series = pmadd(series, rest, splat(factor));
  return scaledUnlessBelow(series, steps, x, kVanishing);
}

PASSLENS_INLINE Floats exponential(Floats x) { return decay(pmin(x, splat(89.0F))); }
#else
/// exp(x) as a short series times a power of two. That power must be a normal float even where the result is subnormal
/// or infinite, so a `share` of it, 2^shift, goes into the series. The shift is -32 for x <= 0, and 32 from 0 to 89.
PASSLENS_INLINE Floats splitExponential(Floats x, Floats shift, Floats share) {
  const Floats bounded = pmax(x, splat(kVanishing));
  // This sum has round(x / ln 2) - shift + 127 in its lowest bits, which is the exponent field of the power of two.
  const Floats rounder = 0x1.8p23F + 127 - shift;
  const Floats shifted = pmadd(bounded, splat(1.44269504F), rounder);
  const Floats steps = shifted - rounder;
  const Floats rest = pmadd(steps, splat(2.12194440e-4F), pmadd(steps, splat(-0.693359375F), bounded));
  // In pairs of terms, since one long chain would leave the processor waiting.
  const Floats square = rest * rest;
  const Floats high = pmadd(square, share * (1.0F / 720), pmadd(rest, share * (1.0F / 120), share * (1.0F / 24)));
  const Floats middle = pmadd(square, high, pmadd(rest, share * (1.0F / 6), share * 0.5F));
  const Floats series = pmadd(square, middle, pmadd(rest, share, share));
  return series * as<Floats>((as<Unsigneds>(shifted) << 23) & ~as<Unsigneds>(x < kVanishing));
}

/// exp(x) for x <= 0.
PASSLENS_INLINE Floats decay(Floats x) { return splitExponential(x, splat(-32.0F), splat(0x1p-32F)); }

PASSLENS_INLINE Floats exponential(Floats x) {
  const Ints grows = x > 0;
  return splitExponential(pmin(x, splat(89.0F)), grows ? splat(32.0F) : splat(-32.0F),
                          grows ? splat(0x1p32F) : splat(0x1p-32F));
}
#endif

PASSLENS_INLINE Floats logistic(Floats x) {
  const Floats small = decay(-Eigen::internal::pabs(x));
  return (x < 0 ? small : splat(1.0F)) / (1.0F + small);
}

/// The share of a standard normal distribution that lies below x. Its tail is exp(-x^2 / 2) times a ratio of
/// polynomials, fitted to within 4.3e-7 of its value. The `map` shader has the same fit.
PASSLENS_INLINE Floats normalDistribution(Floats x) {
  const Floats a = pmin(Eigen::internal::pabs(x), splat(15.0F));
  const Floats square = a * a;
  const auto line = [&](float constant, float slope) { return pmadd(a, splat(slope), splat(constant)); };
  const Floats above = pmadd(square, line(0.119418796F, 0.0170034522F), line(0.5F, 0.361849791F));
  const Floats below =
      pmadd(square, pmadd(square, splat(0.042626195F), line(0.95300398F, 0.299138868F)), line(1, 1.52157064F));
  const Floats tail = decay(square * -0.5F) * (above / below);
  return x < 0 ? tail : 1.0F - tail;
}

}  // namespace passlens::runtime::cpu::simd
