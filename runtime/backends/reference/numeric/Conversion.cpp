// Changes of type and of quantisation.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/Functions.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

bool holdsScaled(const TensorRef& tensor) { return tensor.isQuantized(); }
bool holdsOneScale(const TensorRef& tensor) {
  return tensor.isQuantized() && !tensor.isPerChannel() && bitsOf(tensor.type) <= 32 &&
         tensor.type != ElementType::UInt32;
}
bool holdsAnyNumbers(const TensorRef& tensor) { return holdsNumbers(tensor) || holdsComplex(tensor); }

void convertReals(const OpCall& call) {
  const Values<float> x = readReals(call.input(0));
  writeReals(call.output(), [&](std::span<float> y) { std::ranges::copy(x, y.begin()); });
}

void requantize(const OpCall& call) { mapStored<std::int64_t>(call, slopesOf(call)); }

template <class T>
void castThrough(const OpCall& call) {
  const Values<T> x = readStored<T>(call.input(0));
  const int from = holdsComplex(call.input(0)) ? 2 : 1;
  const int to = holdsComplex(call.output()) ? 2 : 1;
  writeStored<T>(call.output(), [&](std::span<T> y) {
    for (std::size_t i = 0; i < y.size() / to; ++i) {
      for (int part = 0; part < to; ++part) y[i * to + part] = part < from ? x[i * from + part] : 0;
    }
  });
}

void cast(const OpCall& call) {
  const auto either = [&](auto test) { return test(call.input(0)) || test(call.output()); };
  if (either([](const TensorRef& x) { return x.type == ElementType::Float32; })) return castThrough<float>(call);
  if (either(holdsFloats) || either(holdsComplex)) return castThrough<double>(call);
  castThrough<std::int64_t>(call);
}

void fakeQuantize(const OpCall& call) {
  const float min = call.attributes.real("min");
  const float max = call.attributes.real("max");
  const std::int64_t bits = call.attributes.integer("num_bits");
  require(min < max && bits >= 2 && bits <= 24, "[{}, {}] cannot be quantised to {} bits", min, max, bits);
  const float least = call.attributes.flag("narrow_range") ? 1 : 0;
  const auto most = static_cast<float>((1 << bits) - 1);
  const float scale = (max - min) / (most - least);
  // The range moves so that zero lies on a step.
  const float zeroPoint = std::round(std::clamp(least - min / scale, least, most));
  const Clamp<float> range{(least - zeroPoint) * scale, (most - zeroPoint) * scale};
  mapReals(call, [&](float x) { return std::round((range(x) - range.min) * (1 / scale)) * scale + range.min; });
}

}  // namespace

void addConversionKernels(KernelTable& table) {
  using enum OpKind;
  table.add({Quantize, Requantize}, maps<holdsOneScale, holdsOneScale>, kernel<requantize>);
  table.add({Quantize, Requantize}, maps<holdsScaled, holdsScaled>, kernel<convertReals>);
  table.add({Quantize, Requantize}, maps<holdsFloats, holdsScaled>, kernel<convertReals>);
  table.add({Dequantize, Requantize}, maps<holdsNumbers, holdsFloats>, kernel<convertReals>);
  table.add(Cast, maps<holdsAnyNumbers, holdsAnyNumbers>, kernel<cast>);
  table.add(FakeQuant, keeps<holdsFloats>, kernel<fakeQuantize>);
}

}  // namespace passlens::runtime::reference::numeric
