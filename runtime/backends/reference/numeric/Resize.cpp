// Resampling of NHWC images.
#include <cstring>

#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/backends/reference/numeric/Sampler.h"

namespace passlens::runtime::reference::numeric {
namespace {

using Integer = std::int64_t;

/// Calls visit(output pixel, first pixel of its input image, row, column).
void forEachPixel(const OpCall& call, const std::function<void(Integer, Integer, Integer, Integer)>& visit) {
  const Shape& shape = call.output().shape;
  const Integer imageSize = call.input(0).dim(1) * call.input(0).dim(2);
  for (Integer pixel = 0; pixel < shape[0] * shape[1] * shape[2]; ++pixel) {
    visit(pixel, pixel / shape[2] / shape[1] * imageSize, pixel / shape[2] % shape[1], pixel % shape[2]);
  }
}

void resizeNearest(const OpCall& call) {
  const Sampler rows(call, 1);
  const Sampler columns(call, 2);
  const Integer width = call.input(0).dim(2);
  const Integer size = call.output().dim(3) * bytesOf(call.output().type);
  forEachPixel(call, [&](Integer pixel, Integer image, Integer row, Integer column) {
    const Integer source = image + rows.nearest(row) * width + columns.nearest(column);
    std::memcpy(&call.output().bytes[pixel * size], &call.input(0).bytes[source * size], size);
  });
}

template <class T, class Finish>
void interpolate(const OpCall& call, Sample<T> (Sampler::*sample)(Integer) const, T one, Finish finish) {
  const Sampler rows(call, 1);
  const Sampler columns(call, 2);
  const Values<T> x = readStored<T>(call.input(0));
  const Integer width = call.input(0).dim(2);
  const Integer channels = call.input(0).dim(3);
  writeStored<T>(call.output(), [&](std::span<T> y) {
    forEachPixel(call, [&](Integer pixel, Integer image, Integer row, Integer column) {
      const auto [top, bottom, down] = (rows.*sample)(row);
      const auto [left, right, across] = (columns.*sample)(column);
      for (Integer channel = 0; channel < channels; ++channel) {
        const auto at = [&](Integer i, Integer j) { return x[(image + i * width + j) * channels + channel]; };
        y[pixel * channels + channel] =
            finish(at(top, left) * (one - down) * (one - across) + at(bottom, left) * down * (one - across) +
                   at(top, right) * (one - down) * across + at(bottom, right) * down * across);
      }
    });
  });
}

void resizeBilinear(const OpCall& call) {
  if (holdsFloats(call.output())) return interpolate(call, &Sampler::linear, 1.0F, std::identity());
  if (call.output().type == ElementType::UInt8) {
    return interpolate(call, &Sampler::linear, 1.0F, [](float sum) { return sum + 0.5F; });
  }
  interpolate(call, &Sampler::fixedLinear, Sampler::kOne,
              [](Integer sum) { return roundedQuotient(sum, Sampler::kOne * Sampler::kOne); });
}

bool holdsWholeBytes(const TensorRef& tensor) { return holdsNumbers(tensor) && bytesOf(tensor.type) > 0; }
bool holdsPixels(const TensorRef& tensor) { return holdsFloats(tensor) || holdsSmallIntegers(tensor); }

}  // namespace

void addResizeKernels(KernelTable& table) {
  table.add(OpKind::ResizeNearestNeighbor, keeps<holdsWholeBytes>, kernel<resizeNearest>);
  table.add(OpKind::ResizeBilinear, keeps<holdsPixels>, kernel<resizeBilinear>);
}

}  // namespace passlens::runtime::reference::numeric
