// Norms, and the rotary position embedding, which like them works on rows.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using Integer = std::int64_t;
using RowFunction = std::function<void(std::span<const float> x, std::span<float> y)>;

/// Cuts the input and the result into runs of `length`.
void mapRuns(const OpCall& call, std::size_t length, const RowFunction& function) {
  const Values<float> x = readReals(call.input(0));
  writeReals(call.output(), [&](std::span<float> y) {
    for (std::size_t first = 0; first < y.size(); first += length) {
      function(x.subspan(first, length), y.subspan(first, length));
    }
  });
}

void mapRows(const OpCall& call, const RowFunction& function) { mapRuns(call, rowLength(call.output()), function); }

template <class T>
double sumOfSquares(std::span<const T> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

/// One value may serve all channels.
float ofChannel(const Values<float>& values, std::size_t channel) { return values[values.size() == 1 ? 0 : channel]; }

void l2Norm(const OpCall& call) {
  mapRows(call, [](std::span<const float> x, std::span<float> y) {
    const float norm = std::max(static_cast<float>(std::sqrt(sumOfSquares(x))), 1e-6F);
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = x[i] / norm;
  });
}

/// The result is in units of 1/128 around the middle of its type.
void quantizedL2Norm(const OpCall& call) {
  const Values<std::int16_t> x = readCentred(call.input(0));
  const std::size_t length = rowLength(call.output());
  const int middle = call.output().type == ElementType::UInt8 ? 128 : 0;
  writeStored<Integer>(call.output(), [&](std::span<Integer> y) {
    for (std::size_t first = 0; first < y.size(); first += length) {
      const Multiplier root = fixedInverseRoot(std::min<double>(sumOfSquares(x.subspan(first, length)), INT32_MAX));
      for (std::size_t i = first; i < first + length; ++i) {
        // LiteRT's two types round differently.
        const int scaled = middle != 0 ? rescale(x[i] * 128, root) : rescale(x[i], {root.mantissa, root.exponent + 7});
        y[i] = middle + std::clamp(scaled, -128, 127);
      }
    }
  });
}

void localResponseNorm(const OpCall& call, const std::stop_token& stop) {
  const Integer radius = std::max<Integer>(call.attributes.integer("radius"), 0);
  const float bias = call.attributes.real("bias");
  const float alpha = call.attributes.real("alpha");
  const float beta = call.attributes.real("beta");
  mapRows(call, [&](std::span<const float> x, std::span<float> y) {
    for (Integer i = 0; i < std::ssize(x); ++i) {
      throwIfStopped(stop);
      const Integer before = std::min(radius, i);
      const Integer after = std::min(radius, std::ssize(x) - 1 - i);
      const auto sum = static_cast<float>(sumOfSquares(x.subspan(i - before, before + 1 + after)));
      y[i] = x[i] * std::pow(bias + alpha * sum, -beta);
    }
  });
}

void rmsNorm(const OpCall& call) {
  const Values<float> gamma = readReals(call.input(1));
  const double epsilon = call.attributes.real("epsilon");
  mapRows(call, [&](std::span<const float> x, std::span<float> y) {
    const double root = std::sqrt(sumOfSquares(x) / static_cast<double>(x.size()) + epsilon);
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = static_cast<float>(ofChannel(gamma, i) * (x[i] / root));
  });
}

void instanceNorm(const OpCall& call) {
  const Values<float> gamma = readReals(call.input(1));
  const Values<float> beta = readReals(call.input(2));
  const double epsilon = call.attributes.real("epsilon");
  const Clamp<float> clamp = floatClamp(call.activation);
  const std::size_t channels = rowLength(call.output());
  const Integer pixels = call.output().dim(1) * call.output().dim(2);
  mapRuns(call, pixels * channels, [&](std::span<const float> x, std::span<float> y) {
    for (std::size_t c = 0; c < channels; ++c) {
      double sum = 0;
      double squares = 0;
      for (std::size_t i = c; i < x.size(); i += channels) {
        sum += x[i];
        squares += double{x[i]} * x[i];
      }
      const double mean = sum / pixels;
      const double gain = ofChannel(gamma, c) / std::sqrt(std::max(squares / pixels - mean * mean, 0.0) + epsilon);
      for (std::size_t i = c; i < x.size(); i += channels) {
        y[i] = clamp(static_cast<float>((x[i] - mean) * gain + ofChannel(beta, c)));
      }
    }
  });
}

/// GPT_NEOX turns each element with its twin in the other half of the row, and GPT_J with its neighbour.
void rotate(const OpCall& call) {
  const Values<float> x = readReals(call.input(0));
  const Values<float> sines = readReals(call.input(1));
  const Values<float> cosines = readReals(call.input(2));
  const Integer gap = call.attributes.text("mode") == "GPT_J" ? 1 : rowLength(call.output()) / 2;
  writeReals(call.output(), [&](std::span<float> y) {
    Integer at = 0;
    const auto visit = [&](Integer sine, Integer cosine) {
      y[at] = x[at] * cosines[cosine] + (at / gap % 2 == 0 ? -x[at + gap] : x[at - gap]) * sines[sine];
      ++at;
    };
    loops::forEachElement(broadcastSteps(call.output().shape, call.input(1).shape, call.input(2).shape), visit);
  });
}

bool holdsOnlyReals(const OpCall& call) {
  const auto isReal = [](const TensorRef& x) { return holdsFloats(x) || x.isQuantized(); };
  return holdsReals(call.output()) && std::ranges::all_of(call.inputs, isReal);
}

}  // namespace

void addNormalisationKernels(KernelTable& table) {
  table.add(OpKind::L2Normalization, keeps<holdsQuantizedBytes>, kernel<quantizedL2Norm>);
  table.add(OpKind::L2Normalization, holdsOnlyReals, kernel<l2Norm>);
  table.add(OpKind::LocalResponseNormalization, holdsOnlyReals, kernel<localResponseNorm>);
  table.add(OpKind::RMSNorm, holdsOnlyReals, kernel<rmsNorm>);
  table.add(OpKind::InstanceNorm, holdsOnlyReals, kernel<instanceNorm>);
  table.add(OpKind::RoPE, holdsOnlyReals, kernel<rotate>);
}

}  // namespace passlens::runtime::reference::numeric
