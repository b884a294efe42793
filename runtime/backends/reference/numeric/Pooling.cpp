#include "runtime/loops/Pooling.h"

#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/backends/reference/numeric/Windows.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using enum OpKind;
using Integer = std::int64_t;

template <class T, class Pool>
void pool(const OpCall& call, const std::stop_token& stop, const Pool& layer) {
  const Values<T> x = readStored<T>(call.input(0));
  writeStored<T>(call.output(), [&](std::span<T> y) { slide(layer, call.output().dim(0), stop, x.data(), y.data()); });
}

void floatPool(const OpCall& call, const std::stop_token& stop) {
  const Clamp<float> clamp = floatClamp(call.activation);
  if (call.kind == MaxPool2D) return pool<float>(call, stop, loops::MaxPool<float>{windowOf(call), clamp});
  pool<float>(call, stop, loops::FloatAveragePool{windowOf(call), leastDivisorOf(call), call.kind == L2Pool2D, clamp});
}

void integerPool(const OpCall& call, const std::stop_token& stop) {
  const OutputStage output = outputStage(call.output(), call.activation);
  const Clamp<Integer> clamp{output.min, output.max};
  if (call.kind == MaxPool2D) return pool<Integer>(call, stop, loops::MaxPool<Integer>{windowOf(call), clamp});
  pool<Integer>(
      call, stop,
      loops::IntegerAveragePool{windowOf(call), leastDivisorOf(call), checkedZeroPoint(call.input(0)), clamp});
}

bool holdsFloat32(const TensorRef& tensor) { return tensor.type == ElementType::Float32; }

bool poolsWithIndices(const OpCall& call) { return keeps<holdsFloat32>(call) && holdsFloat32(call.output(1)); }

void maxPoolWithIndices(const OpCall& call, const std::stop_token& stop) {
  const shapes::MediaPipePool pool = shapes::mediaPipePoolOf(call);
  const Clamp<float> clamp = floatClamp(pool.activation);
  const Integer channels = call.output().dim(3);
  const auto visit = [&](Integer position, std::span<const Tap> taps) {
    for (Integer c = 0; c < channels; ++c) {
      float max = std::numeric_limits<float>::lowest();
      Integer index = 0;
      for (const Tap& tap : taps) {
        const float x = call.input(0).data<float>()[tap.pixel * channels + c];
        if (x > max) std::tie(max, index) = std::pair(x, tap.index);
      }
      call.output(0).data<float>()[position * channels + c] = clamp(max);
      // The tenth keeps the index from falling below its whole number on the way to MaxUnpooling2D.
      call.output(1).data<float>()[position * channels + c] = static_cast<float>(index) + 0.1F;
    }
  };
  forEachWindow(withDepth(pool.sweep), call.output().shape, call.input(0).shape, stop, visit);
}

bool unpools(const OpCall& call) { return keeps<holdsFloat32>(call) && holdsNumbers(call.input(1)); }

/// MediaPipe's float indices count within a window, and TensorFlow's integer ones within an image.
void unpool(const OpCall& call, const std::stop_token& stop) {
  const Values<float> x = readStored<float>(call.input(0));
  const Values<Integer> indices = readStored<Integer>(call.input(1));
  const std::span<float> y(call.output().data<float>(), call.output().count());
  std::ranges::fill(y, 0);

  if (holdsIntegers(call.input(1))) {
    const Integer inputSize = std::ssize(x) / call.output().dim(0);
    const Integer outputSize = std::ssize(y) / call.output().dim(0);
    for (Integer i = 0; i < std::ssize(x); ++i) {
      require(indices[i] >= 0 && indices[i] < outputSize, "the index {} lies outside the image", indices[i]);
      y[i / inputSize * outputSize + indices[i]] = x[i];
    }
    return;
  }
  const Integer channels = call.output().dim(3);
  const auto visit = [&](Integer position, std::span<const Tap> taps) {
    for (const Tap& tap : taps) {
      for (Integer c = 0; c < channels; ++c) {
        if (indices[position * channels + c] == tap.index) y[tap.pixel * channels + c] = x[position * channels + c];
      }
    }
  };
  forEachWindow(withDepth(shapes::mediaPipePoolOf(call).sweep), call.input(0).shape, call.output().shape, stop, visit);
}

}  // namespace

void addPoolingKernels(KernelTable& table) {
  table.add({AvgPool2D, L2Pool2D, MaxPool2D}, keeps<holdsFloats>, kernel<floatPool>);
  table.add({AvgPool2D, MaxPool2D}, keeps<holdsSmallIntegers>, kernel<integerPool>);
  table.add(MaxPoolingWithArgmax2D, poolsWithIndices, kernel<maxPoolWithIndices>);
  table.add(MaxUnpooling2D, unpools, kernel<unpool>);
}

}  // namespace passlens::runtime::reference::numeric
