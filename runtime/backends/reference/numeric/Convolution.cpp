#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/backends/reference/numeric/Product.h"
#include "runtime/backends/reference/numeric/Windows.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using enum OpKind;
using Integer = std::int64_t;

bool isVolumetric(OpKind kind) { return kind == Conv3D || kind == Conv3DTranspose; }
bool isTransposed(OpKind kind) {
  return kind == TransposeConv || kind == Conv3DTranspose || kind == Convolution2DTransposeBias;
}

shapes::Sweep3D anySweepOf(const OpCall& call) {
  if (isVolumetric(call.kind)) return shapes::sweep3DOf(call);
  return withDepth(isTransposed(call.kind) ? shapes::transposedSweepOf(call) : sweepOf(call));
}

/// A hybrid convolution quantises each image by itself.
Product convolutionOperands(const OpCall& call) {
  Product product = productOperands(call);
  product.hybridRun = product.input.count() / product.input.dim(0);
  if (call.kind == Conv2D && product.weights.isQuantized())
    product.hybridAsymmetric = convolvesAsymmetrically(product.input, product.weights);
  if (call.kind == Conv3D) product.weightsExchange = {product.weights.dim(3), product.weights.dim(4)};
  return product;
}

/// A transposed convolution is an ordinary one with the roles of its window's position and taps exchanged.
void convolve(const OpCall& call, const std::stop_token& stop) {
  const Product product = convolutionOperands(call);
  const shapes::Sweep3D sweep = anySweepOf(call);
  const bool transposed = isTransposed(call.kind);
  const auto& positions = transposed ? product.input.shape : call.output().shape;
  const auto& image = transposed ? call.output().shape : product.input.shape;

  const Integer inputs = product.input.dim(-1);
  const Integer outputs = call.output().dim(-1);
  const Integer depth = call.kind == Conv2D ? product.weights.dim(3) : inputs;
  const Integer groups = call.kind == Conv2D ? inputs / depth : 1;
  const Integer groupOutputs = outputs / groups;
  // Weights are [output, tap, input] in two dimensions, and [tap, output, input] in three.
  const Integer outputStep = isVolumetric(call.kind) ? depth : product.weights.count() / outputs;
  const Integer tapStep = isVolumetric(call.kind) ? outputs * depth : depth;

  runProduct(call, product, [&](const auto& factors) {
    forEachWindow(sweep, positions, image, stop, [&](Integer position, std::span<const Tap> taps) {
      for (const Tap& tap : taps) {
        const Integer from = (transposed ? position : tap.pixel) * inputs;
        auto* sums = factors.sums + (transposed ? tap.pixel : position) * outputs;
        for (Integer group = 0; group < groups; ++group) {
          for (Integer c = group * groupOutputs; c < (group + 1) * groupOutputs; ++c) {
            sums[c] += factors.dot(from + group * depth, c * outputStep + tap.index * tapStep, depth);
          }
        }
      }
    });
  });
}

void convolveDepthwise(const OpCall& call, const std::stop_token& stop) {
  const Product product = convolutionOperands(call);
  const Integer inputs = product.input.dim(3);
  const Integer outputs = call.output().dim(3);
  const Integer multiplier = outputs / inputs;
  runProduct(call, product, [&](const auto& factors) {
    const auto visit = [&](Integer position, std::span<const Tap> taps) {
      auto* sums = factors.sums + position * outputs;
      for (const Tap& tap : taps) {
        const auto* x = factors.input + tap.pixel * inputs;
        const auto* w = factors.weights + tap.index * outputs;
        for (Integer k = 0; k < multiplier; ++k) {
          for (Integer c = 0; c < inputs; ++c) sums[c * multiplier + k] += x[c] * w[c * multiplier + k];
        }
      }
    };
    forEachWindow(anySweepOf(call), call.output().shape, product.input.shape, stop, visit);
  });
}

}  // namespace

void addConvolutionKernels(KernelTable& table) {
  table.add({Conv2D, Conv3D, Conv3DTranspose, Convolution2DTransposeBias, TransposeConv}, acceptsProduct,
            kernel<convolve>);
  table.add(DepthwiseConv2D, acceptsProduct, kernel<convolveDepthwise>);
}

}  // namespace passlens::runtime::reference::numeric
