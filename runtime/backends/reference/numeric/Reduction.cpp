// Operators that fold the elements along some axes.
#include <cmath>

#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using shapes::AxisSplit;
using Integer = std::int64_t;

/// How many elements go into each result.
Integer foldedCount(const OpCall& call) { return call.input(0).count() / call.output().count(); }

/// The input's shape with 1 for each reduced axis.
Shape keptShape(const OpCall& call) {
  Shape shape = call.input(0).shape;
  const std::vector<bool> reduced = shapes::listedAxes(call);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (reduced[axis]) shape[axis] = 1;
  }
  return shape;
}

/// Each result is finish(step(... step(step(start, x0), x1) ...)), with the elements in row-major order.
template <class T, class Step, class Finish = std::identity>
void fold(const OpCall& call, T start, Step step, Finish finish = {}) {
  const Values<T> x = readStored<T>(call.input(0));
  writeStored<T>(call.output(), [&](std::span<T> y) {
    std::ranges::fill(y, start);
    forEachBroadcast(call.input(0).shape, keptShape(call), {},
                     [&](Integer from, Integer to, Integer) { y[to] = step(y[to], x[from]); });
    for (T& value : y) value = finish(value);
  });
}

template <class T>
Clamp<T> limitsOf(ElementType type) {
  if constexpr (std::is_integral_v<T>) return {rangeOf(type).min, rangeOf(type).max};
  return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
}

template <class T>
void reduce(const OpCall& call) {
  const auto add = [](T a, T b) { return sumOf(a, b); };
  const Clamp<T> limits = limitsOf<T>(call.output().type);
  switch (call.kind) {
    case OpKind::Sum:
      return fold<T>(call, 0, add);
    case OpKind::Mean: {
      // The mean of nothing is NaN, or 0 for integers.
      const auto count = static_cast<T>(std::max<Integer>(foldedCount(call), std::is_integral_v<T>));
      return fold<T>(call, 0, add, [count](T sum) { return sum / count; });
    }
    case OpKind::ReduceProd:
      return fold<T>(call, 1, [](T a, T b) { return productOf(a, b); });
    case OpKind::ReduceMax:
    case OpKind::ReduceAny:
      return fold<T>(call, limits.min, [](T a, T b) { return std::max(a, b); });
    default:
      return fold<T>(call, limits.max, [](T a, T b) { return std::min(a, b); });
  }
}

void quantizedSum(const OpCall& call) {
  const Integer count = foldedCount(call);
  const Multiplier factor = meanMultiplier(call.input(0), call.output(), call.kind == OpKind::Mean ? count : 1);
  const OutputStage output = outputStage(call.output());
  fold<Integer>(call, -count * checkedZeroPoint(call.input(0)), std::plus(),
                [&](Integer sum) { return output(rescale(sum, factor)); });
}

bool sumsInt8(const OpCall& call) { return keeps<holdsQuantized>(call) && call.output().type == ElementType::Int8; }

/// Rescales in float like LiteRT's default kernel, since its reference kernel reads these bytes as unsigned.
void int8Sum(const OpCall& call) {
  const float factor = call.input(0).scale() / call.output().scale();
  require(std::isfinite(factor), "a quantisation scale is zero or not finite");
  const float offset =
      static_cast<float>(-checkedZeroPoint(call.input(0))) * factor * static_cast<float>(foldedCount(call));
  const OutputStage output = outputStage(call.output());
  fold<Integer>(call, 0, std::plus(), [&](Integer sum) {
    return output(static_cast<std::int32_t>(
        std::fmin(std::fmax(std::round(static_cast<float>(sum) * factor + offset), -256), 256)));
  });
}

/// Every factor brings an equal share of the rescaling with it, which keeps the running product within 32 bits.
void quantizedProduct(const OpCall& call) {
  constexpr Integer kNoFactor = INT64_MAX;
  const double count = std::max<Integer>(foldedCount(call), 1);
  const Multiplier share = splitMultiplier(call.input(0).scale() / std::pow(call.output().scale(), 1 / count));
  const Integer one = rescale(1, splitMultiplier(1.0 / call.output().scale()));
  const Integer zeroPoint = checkedZeroPoint(call.input(0));
  const OutputStage output = outputStage(call.output());
  fold<Integer>(
      call, kNoFactor,
      [&](Integer product, Integer x) {
        return product == kNoFactor ? x - zeroPoint : rescaleWide(product * (x - zeroPoint), share);
      },
      [&](Integer product) { return output(product == kNoFactor ? one : rescaleWide(product, share)); });
}

AxisSplit splitAtOperand(const OpCall& call) {
  return shapes::splitAt(call.input(0).shape, shapes::resolveAxis(call.input(1).integers()[0], call.input(0).rank()));
}

template <class T>
void findExtreme(const OpCall& call) {
  const Values<T> x = readStored<T>(call.input(0));
  const AxisSplit axis = splitAtOperand(call);
  writeStored<Integer>(call.output(), [&](std::span<Integer> y) {
    for (Integer at = 0; at < std::ssize(y); ++at) {
      const T* line = &x[at / axis.inner * axis.extent * axis.inner + at % axis.inner];
      Integer best = 0;
      for (Integer i = 1; i < axis.extent; ++i) {
        const T candidate = line[i * axis.inner];
        if (call.kind == OpKind::ArgMax ? candidate > line[best * axis.inner] : candidate < line[best * axis.inner])
          best = i;
      }
      y[at] = best;
    }
  });
}

template <class T>
void accumulate(const OpCall& call) {
  const Values<T> x = readStored<T>(call.input(0));
  const AxisSplit axis = splitAtOperand(call);
  const bool exclusive = call.attributes.flag("exclusive");
  const bool reverse = call.attributes.flag("reverse");
  writeStored<T>(call.output(), [&](std::span<T> y) {
    for (Integer line = 0; line < axis.outer * axis.inner; ++line) {
      T sum = 0;
      for (Integer i = 0; i < axis.extent; ++i) {
        const Integer along = reverse ? axis.extent - 1 - i : i;
        const Integer at = (line / axis.inner * axis.extent + along) * axis.inner + line % axis.inner;
        y[at] = exclusive ? sum : sumOf(sum, x[at]);
        sum = sumOf(sum, x[at]);
      }
    }
  });
}

bool holdsPlainIntegers(const TensorRef& tensor) { return holdsIntegers(tensor) && !holdsQuantized(tensor); }

}  // namespace

void addReductionKernels(KernelTable& table) {
  using enum OpKind;
  table.add(Sum, sumsInt8, kernel<int8Sum>);
  table.add({Mean, Sum}, keeps<holdsQuantized>, kernel<quantizedSum>);
  table.add(ReduceProd, keeps<holdsQuantized>, kernel<quantizedProduct>);
  table.add({Mean, ReduceMax, ReduceMin, ReduceProd, Sum}, keeps<holdsFloats>, kernel<reduce<float>>);
  table.add({Mean, ReduceMax, ReduceMin, ReduceProd, Sum}, keeps<holdsIntegers>, kernel<reduce<Integer>>);
  table.add({ReduceAll, ReduceAny, ReduceMax, ReduceMin, ReduceProd, Sum}, keeps<holdsBools>, kernel<reduce<Integer>>);
  table.add({ArgMax, ArgMin}, maps<holdsFloats, holdsIntegers>, kernel<findExtreme<float>>);
  table.add({ArgMax, ArgMin}, maps<holdsNumbers, holdsIntegers>, kernel<findExtreme<Integer>>);
  table.add(Cumsum, keeps<holdsFloats>, kernel<accumulate<float>>);
  table.add(Cumsum, keeps<holdsPlainIntegers>, kernel<accumulate<Integer>>);
}

}  // namespace passlens::runtime::reference::numeric
