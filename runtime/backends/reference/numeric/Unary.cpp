// Elementwise functions of one operand, activations among them.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/backends/reference/numeric/Functions.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/LookupTable.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using enum OpKind;

template <class T>
T signOf(T x) {
  return static_cast<T>((x > 0) - (x < 0));
}

RealFunction realFunction(const OpCall& call) {
  if (const std::optional<NamedFunction> named = namedFunctionOf(call)) return named->function;
  if (call.kind == LeakyReLU) return loops::LeakyReLU{call.attributes.real("alpha")};
  if (call.kind == Sign) return signOf<float>;
  return reluBounds(call.kind);
}

void mapFunction(const OpCall& call) { mapReals(call, realFunction(call)); }

void mapDoubleSign(const OpCall& call) { mapStored<double>(call, signOf<double>); }

void mapIntegers(const OpCall& call) {
  mapStored<std::int64_t>(call, [kind = call.kind](std::int64_t x) -> std::int64_t {
    if (kind == LogicalNot) return x == 0;
    if (kind == Sign) return signOf(x);
    return productOf<std::int64_t>(x, kind == Abs ? signOf(x) : kind == Square ? x : -1);
  });
}

/// Where Log and Rsqrt are not defined, their tables hold the end of the output's range that they approach.
RealFunction tabulatedFunction(const OpCall& call) {
  if (call.kind != Log && call.kind != Rsqrt) return realFunction(call);
  const IntegerRange range = rangeOf(call.output().type);
  const auto steps = static_cast<float>((call.kind == Log ? range.min : range.max) - call.output().zeroPoint());
  return [limit = steps * call.output().scale(), function = realFunction(call)](float x) {
    return x > 0 ? function(x) : limit;
  };
}

void lookUpBytes(const OpCall& call) {
  const ByteTable table = byteTable(call.input(0), call.output(), tabulatedFunction(call));
  loops::map(loops::Table<std::uint8_t>{table.data()}, call.output().count(), call.input(0).data<const std::uint8_t>(),
             call.output().data<std::uint8_t>());
}

void interpolateInt16(const OpCall& call) { mapStored<std::int64_t>(call, interpolationOf(call)); }

/// `function` takes and gives values less their zero points.
void mapCentred(const OpCall& call, const OutputStage& output,
                const std::function<std::int32_t(std::int32_t)>& function) {
  const std::int32_t zeroPoint = checkedZeroPoint(call.input(0));
  mapStored<std::int64_t>(call, [&](std::int64_t x) { return output(function(x - zeroPoint)); });
}

void applySlopes(const OpCall& call) { mapStored<std::int64_t>(call, slopesOf(call)); }

void quantizedAbs(const OpCall& call) {
  const loops::Slopes slopes = slopesOf(call);
  mapCentred(call, slopes.output, [&](std::int32_t x) { return rescale(std::abs(x), slopes.above); });
}

void quantizedRsqrt(const OpCall& call) {
  constexpr int kFractionBits = 20;
  Multiplier factor = splitMultiplier(1.0 / (std::sqrt(call.input(0).scale()) * call.output().scale()));
  factor.exponent -= kFractionBits;
  mapCentred(call, outputStage(call.output()), [&](std::int32_t x) {
    const Multiplier root = fixedInverseRoot(x);
    return x <= 0 ? INT32_MAX : rescale(rescale(1, {root.mantissa, root.exponent + kFractionBits}), factor);
  });
}

/// Truncates, as LiteRT does.
void quantizedSqrt(const OpCall& call) {
  const float from = call.input(0).scale();
  const float to = call.output().scale();
  mapCentred(call, outputStage(call.output()), [&](std::int32_t x) {
    return x <= 0 ? 0 : static_cast<std::int32_t>(std::fmin(std::sqrt(from * static_cast<float>(x)) / to, 0x1p16F));
  });
}

void quantizedHardSwish(const OpCall& call) {
  const float fineScale = call.input(0).scale() / 128;
  const Multiplier toOutput = splitMultiplier(fineScale / call.output().scale());
  const Multiplier toGate = splitMultiplier(fineScale / (3.0F / 32768));
  require(toOutput.exponent <= 0, "the input's scale is more than 128 times the output's");
  const auto saturate = [](std::int64_t x) { return std::clamp<std::int64_t>(x, INT16_MIN, INT16_MAX); };
  const auto times = [](std::int64_t x, Multiplier factor) { return (x * factor.shortMantissa() + (1 << 14)) >> 15; };
  mapCentred(call, outputStage(call.output()), [&](std::int32_t x) {
    const std::int64_t fine = x * 128;
    const std::int64_t gate = toGate.exponent > 0 ? saturate(2 * times(saturate(fine << (toGate.exponent - 1)), toGate))
                                                  : roundingShift(times(fine, toGate), -toGate.exponent);
    return roundingShift(((gate + 32768) >> 1) * times(fine, toOutput) / 32768, -toOutput.exponent);
  });
}

void int16Sigmoid(const OpCall& call) { mapStored<std::int64_t>(call, sigmoidOf(call)); }

void complexPart(const OpCall& call) {
  const Values<double> parts = readStored<double>(call.input(0));
  writeStored<double>(call.output(), [&](std::span<double> y) {
    for (std::size_t i = 0; i < y.size(); ++i) {
      y[i] = call.kind == ComplexAbs ? std::hypot(parts[2 * i], parts[2 * i + 1]) : parts[2 * i + (call.kind == Imag)];
    }
  });
}

bool holdsDoubles(const TensorRef& tensor) { return tensor.type == ElementType::Float64; }
bool holdsNarrowReals(const TensorRef& tensor) { return holdsReals(tensor) && !holdsDoubles(tensor); }

}  // namespace

std::optional<NamedFunction> namedFunctionOf(const OpCall& call) {
  // clang-format off
  switch (call.kind) {
    case Abs: return {{loops::absolute, "absolute"}};
    case Ceil: return {{loops::ceiling, "ceiling"}};
    case Cos: return {{loops::cosine, "cosine"}};
    case ELU: return {{loops::elu, "elu"}};
    case Exp: return {{loops::exponential, "exponential"}};
    case Floor: return {{loops::floored, "floored"}};
    case GELU:
      return call.attributes.flag("approximate") ? NamedFunction{loops::tanhGelu, "tanhGelu"}
                                                 : NamedFunction{loops::gelu, "gelu"};
    case HardSwish: return {{loops::hardSwish, "hardSwish"}};
    case Log: return {{loops::logarithm, "logarithm"}};
    case Logistic: return {{loops::logistic, "logistic"}};
    case Neg: return {{loops::negative, "negative"}};
    case Round: return {{loops::rounded, "rounded"}};
    case Rsqrt: return {{loops::inverseRoot, "inverseRoot"}};
    case Sin: return {{loops::sine, "sine"}};
    case Sqrt: return {{loops::squareRoot, "squareRoot"}};
    case Square: return {{loops::square, "square"}};
    case Tanh: return {{loops::hyperbolicTangent, "hyperbolicTangent"}};
    default: return std::nullopt;
  }
  // clang-format on
}

loops::Slopes slopesOf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const TensorRef& output = call.output();
  if (call.kind == Quantize || call.kind == Requantize) {
    const Multiplier factor = requantizeMultiplier(input, output);
    return {checkedZeroPoint(input), factor, factor, outputStage(output)};
  }
  const auto multiplierFor = [&](float slope) { return splitMultiplier(input.scale() * slope / output.scale()); };
  const bool isLeaky = call.kind == LeakyReLU;
  return {checkedZeroPoint(input), multiplierFor(1), multiplierFor(isLeaky ? call.attributes.real("alpha") : 1),
          isLeaky || call.kind == Abs ? outputStage(output) : outputStage(output, reluBounds(call.kind))};
}

InterpolatedTable interpolationOf(const OpCall& call) {
  const auto scaleOf = [](const TensorSpec& x) { return InterpolatedTable::Scale{x.scale(), checkedZeroPoint(x)}; };
  return {scaleOf(call.input(0)), scaleOf(call.output()), tabulatedFunction(call)};
}

bool isUnitInt16(const OpCall& call) {
  return keeps<holdsQuantizedInt16>(call) && powerOfTwo(call.output().scale()) == -15;
}

loops::ShortSigmoid sigmoidOf(const OpCall& call) {
  const std::optional<int> exponent = powerOfTwo(call.input(0).scale());
  const bool snaps = exponent == -12 || (exponent == -11 && call.kind == Tanh);
  double factor = 12288 * (snaps ? std::ldexp(1.0, *exponent) : call.input(0).scale());
  require(factor > 0 && factor < INT32_MAX, "the input's scale is {}", call.input(0).scale());
  int shift = 0;
  for (; factor <= 16383.5 && shift <= 30; ++shift) factor *= 2;
  return {logisticKnots().data(),
          call.kind == Tanh,
          checkedZeroPoint(call.input(0)),
          static_cast<std::int32_t>(factor),
          shift,
          outputStage(call.output())};
}

void addUnaryKernels(KernelTable& table) {
  table.add({ELU, Exp, GELU, Log, Logistic, Tanh}, keeps<holdsQuantizedBytes>, kernel<lookUpBytes>);
  table.add({Exp, GELU, Log, Rsqrt}, keeps<holdsQuantizedInt16>, kernel<interpolateInt16>);
  table.add({Logistic, Tanh}, isUnitInt16, kernel<int16Sigmoid>);
  table.add({LeakyReLU, ReLU, ReLU0To1, ReLU6, ReLUN1To1}, keeps<holdsQuantized>, kernel<applySlopes>);
  table.add(Abs, keeps<holdsQuantized>, kernel<quantizedAbs>);
  table.add(HardSwish, keeps<holdsQuantizedBytes>, kernel<quantizedHardSwish>);
  table.add(Sqrt, keeps<holdsQuantized>, kernel<quantizedSqrt>);
  table.add(Rsqrt, keeps<holdsQuantizedBytes>, kernel<quantizedRsqrt>);
  table.add({Abs,  Ceil,     Cos,   ELU,       Exp,   Floor, GELU, HardSwish, LeakyReLU, Log,    Logistic, Neg,
             ReLU, ReLU0To1, ReLU6, ReLUN1To1, Round, Rsqrt, Sign, Sin,       Sqrt,      Square, Tanh},
            keeps<holdsNarrowReals>, kernel<mapFunction>);
  table.add(Sign, keeps<holdsDoubles>, kernel<mapDoubleSign>);
  table.add({Abs, Neg, Sign, Square}, keeps<holdsIntegers>, kernel<mapIntegers>);
  table.add(LogicalNot, keeps<holdsBools>, kernel<mapIntegers>);
  table.add({ComplexAbs, Imag, Real}, maps<holdsComplex, holdsFloats>, kernel<complexPart>);
}

}  // namespace passlens::runtime::reference::numeric
