// Softmax and LogSoftmax, along the last axis.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/ByteExponentials.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/backends/reference/numeric/Int16Exponentials.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using Row = std::span<std::int64_t>;

/// Hands over each row less its maximum, to be turned into results in place.
template <class T>
void mapShiftedRows(const OpCall& call, const Fill<T>& finish) {
  const Values<T> x = readStored<T>(call.input(0));
  const std::size_t length = rowLength(call.output());
  writeStored<T>(call.output(), [&](std::span<T> y) {
    for (std::size_t first = 0; first < y.size(); first += length) {
      const T max = std::ranges::max(x.subspan(first, length));
      for (std::size_t i = first; i < first + length; ++i) y[i] = x[i] - max;
      finish(y.subspan(first, length));
    }
  });
}

template <class T, class Form>
void softmax(const OpCall& call, const Form& form) {
  const Values<T> x = readStored<T>(call.input(0));
  const std::int64_t length = rowLength(call.output());
  writeStored<T>(call.output(),
                 [&](std::span<T> y) { loops::softmax(form, std::ssize(y) / length, length, x.data(), y.data()); });
}

void floatSoftmax(const OpCall& call) { softmax<float>(call, loops::FloatSoftmax{betaOf(call)}); }

void floatLogSoftmax(const OpCall& call) {
  mapShiftedRows<float>(call, [&](std::span<float> row) {
    float sum = 0;
    for (const float value : row) sum += std::exp(value);
    for (float& value : row) value -= std::log(sum);
  });
}

// The integer kernels fix what their outputs mean and ignore the output's scale, as LiteRT's do.

void byteSoftmax(const OpCall& call) {
  softmax<std::int64_t>(call, ByteExponentials(call).softmaxInto(call.output().type));
}

void byteLogSoftmax(const OpCall& call) {
  const ByteExponentials exp(call);
  const IntegerRange range = rangeOf(call.output().type);
  mapShiftedRows<std::int64_t>(call, [&](Row row) {
    const std::int64_t logSum =
        fixedLog(exp.softmaxInto(call.output().type).sum(row.data(), std::int64_t{0}, std::ssize(row)));
    for (std::int64_t& value : row) {
      const std::int64_t result =
          exp.counts(value) ? std::max<std::int64_t>(exp.exponent(value) - logSum, INT32_MIN) : INT32_MIN;
      value = std::clamp(roundingShift(result, 22) + range.max, range.min, range.max);
    }
  });
}

void int16Softmax(const OpCall& call) { softmax<std::int64_t>(call, shortSoftmaxOf(call)); }

}  // namespace

void addSoftmaxKernels(KernelTable& table) {
  table.add(OpKind::Softmax, keeps<holdsFloats>, kernel<floatSoftmax>);
  table.add(OpKind::Softmax, maps<holdsQuantizedBytes, holdsQuantized>, kernel<byteSoftmax>);
  table.add(OpKind::Softmax, keeps<holdsQuantizedInt16>, kernel<int16Softmax>);
  table.add(OpKind::LogSoftmax, keeps<holdsFloats>, kernel<floatLogSoftmax>);
  table.add(OpKind::LogSoftmax, keeps<holdsQuantizedBytes>, kernel<byteLogSoftmax>);
}

}  // namespace passlens::runtime::reference::numeric
