// Resampling of NHWC images.
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"

namespace passlens::runtime::reference::numeric {
namespace {

void resizeNearest(const OpCall& call) {
  loops::resizeNearest(resizeOf(call), bytesOf(call.output().type), call.input(0).bytes.data(),
                       call.output().bytes.data());
}

template <loops::Blend kBlend, class T>
void interpolate(const OpCall& call) {
  const Values<T> x = readStored<T>(call.input(0));
  writeStored<T>(call.output(),
                 [&](std::span<T> y) { loops::resizeBilinear<kBlend>(resizeOf(call), x.data(), y.data()); });
}

void resizeBilinear(const OpCall& call) {
  if (holdsFloats(call.output())) return interpolate<loops::Blend::Float, float>(call);
  if (call.output().type == ElementType::UInt8) return interpolate<loops::Blend::RoundedFloat, float>(call);
  interpolate<loops::Blend::FixedPoint, std::int64_t>(call);
}

bool holdsWholeBytes(const TensorRef& tensor) { return holdsNumbers(tensor) && bytesOf(tensor.type) > 0; }
bool holdsPixels(const TensorRef& tensor) { return holdsFloats(tensor) || holdsSmallIntegers(tensor); }

}  // namespace

void addResizeKernels(KernelTable& table) {
  table.add(OpKind::ResizeNearestNeighbor, keeps<holdsWholeBytes>, kernel<resizeNearest>);
  table.add(OpKind::ResizeBilinear, keeps<holdsPixels>, kernel<resizeBilinear>);
}

}  // namespace passlens::runtime::reference::numeric
