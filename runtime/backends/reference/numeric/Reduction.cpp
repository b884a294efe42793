// Operators that fold the elements along some axes.
#include <cmath>

#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using shapes::AxisSplit;
using Integer = std::int64_t;

/// How many elements go into each result.
Integer foldedCount(const OpCall& call) { return call.input(0).count() / call.output().count(); }

template <class T, class Folder>
void fold(const OpCall& call, const Folder& folder) {
  const Values<T> x = readStored<T>(call.input(0));
  const ReductionSteps steps = reductionStepsOf(call);
  writeStored<T>(call.output(),
                 [&](std::span<T> y) { loops::reduce(folder, steps.kept, steps.folded, x.data(), y.data()); });
}

template <class T, class Step, class Finish = std::identity>
struct FolderOf {
  T start;
  Step step;
  Finish finish = {};
};

template <class T>
Clamp<T> limitsOf(ElementType type) {
  if constexpr (std::is_integral_v<T>) return {rangeOf(type).min, rangeOf(type).max};
  return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
}

template <class T>
void reduce(const OpCall& call) {
  const Clamp<T> limits = limitsOf<T>(call.output().type);
  switch (call.kind) {
    case OpKind::Sum:
      return fold<T>(call, loops::Mean<T>{0, 1});
    case OpKind::Mean: {
      // The mean of nothing is NaN, or 0 for integers.
      const auto count = static_cast<T>(std::max<Integer>(foldedCount(call), std::is_integral_v<T>));
      return fold<T>(call, loops::Mean<T>{0, count});
    }
    case OpKind::ReduceProd:
      return fold<T>(call, FolderOf<T, T (*)(T, T)>{1, productOf<T>});
    case OpKind::ReduceMax:
    case OpKind::ReduceAny:
      return fold<T>(call, loops::Extreme<T, true>{limits.min});
    default:
      return fold<T>(call, loops::Extreme<T, false>{limits.max});
  }
}

void quantizedSum(const OpCall& call) { fold<Integer>(call, quantizedMeanOf(call)); }

bool sumsInt8(const OpCall& call) { return keeps<holdsQuantized>(call) && call.output().type == ElementType::Int8; }

void int8Sum(const OpCall& call) { fold<Integer>(call, int8SumOf(call)); }

/// Every factor brings an equal share of the rescaling with it, which keeps the running product within 32 bits.
void quantizedProduct(const OpCall& call) {
  constexpr Integer kNoFactor = INT64_MAX;
  const double count = std::max<Integer>(foldedCount(call), 1);
  const Multiplier share = splitMultiplier(call.input(0).scale() / std::pow(call.output().scale(), 1 / count));
  const Integer one = rescale(1, splitMultiplier(1.0 / call.output().scale()));
  const Integer zeroPoint = checkedZeroPoint(call.input(0));
  const OutputStage output = outputStage(call.output());
  const auto step = [&](Integer product, Integer x) {
    return product == kNoFactor ? x - zeroPoint : rescaleWide(product * (x - zeroPoint), share);
  };
  const auto finish = [&](Integer product) { return output(product == kNoFactor ? one : rescaleWide(product, share)); };
  fold<Integer>(call, FolderOf<Integer, decltype(step), decltype(finish)>{kNoFactor, step, finish});
}

AxisSplit splitAtOperand(const OpCall& call) {
  return shapes::splitAt(call.input(0).shape, shapes::resolveAxis(call.input(1).integers()[0], call.input(0).rank()));
}

template <class T>
void findExtreme(const OpCall& call) {
  const Values<T> x = readStored<T>(call.input(0));
  const AxisSplit axis = splitAtOperand(call);
  writeStored<Integer>(call.output(), [&](std::span<Integer> y) {
    loops::findExtreme(call.kind == OpKind::ArgMax, axis.outer, axis.extent, axis.inner, x.data(), y.data());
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
