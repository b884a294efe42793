#include "runtime/loops/Convolution.h"

#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/backends/reference/numeric/Product.h"
#include "runtime/backends/reference/numeric/Windows.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

using enum OpKind;
using Integer = std::int64_t;

void convolve(const OpCall& call, const std::stop_token& stop) {
  const Product product = convolutionOperands(call);
  const Integer groups = call.kind == Conv2D ? product.input.dim(3) / product.weights.dim(3) : 1;
  runProduct(call, product, [&](const auto& factors) {
    slide(loops::Convolution<decltype(factors.products)>{windowOf(call), groups, factors.products},
          call.output().dim(0), stop, factors.input, factors.output, factors.weights, factors.bias);
  });
}

void convolveDepthwise(const OpCall& call, const std::stop_token& stop) {
  runProduct(call, convolutionOperands(call), [&](const auto& factors) {
    slide(loops::DepthwiseConvolution<decltype(factors.products)>{windowOf(call), factors.products},
          call.output().dim(0), stop, factors.input, factors.output, factors.weights, factors.bias);
  });
}

/// Weights are [tap, output, input]. In a transposed convolution, a window's position and its taps exchange their
/// roles.
void convolveVolume(const OpCall& call, const std::stop_token& stop) {
  const Product product = convolutionOperands(call);
  const bool transposed = call.kind == Conv3DTranspose;
  const auto& positions = transposed ? product.input.shape : call.output().shape;
  const auto& image = transposed ? call.output().shape : product.input.shape;
  const Integer inputs = product.input.dim(-1);
  const Integer outputs = call.output().dim(-1);
  runProduct(call, product, [&](const auto& factors) {
    std::fill_n(factors.output, call.output().count(), 0);
    forEachWindow(shapes::sweep3DOf(call), positions, image, stop, [&](Integer position, std::span<const Tap> taps) {
      for (const Tap& tap : taps) {
        const auto* x = factors.input + (transposed ? position : tap.pixel) * inputs;
        auto* sums = factors.output + (transposed ? tap.pixel : position) * outputs;
        for (Integer c = 0; c < outputs; ++c)
          sums[c] += factors.products.dot(x, factors.weights, (tap.index * outputs + c) * inputs, inputs);
      }
    });
    for (Integer i = 0, count = call.output().count(); i < count; ++i)
      factors.output[i] = factors.products.finish(factors.output[i], factors.bias, i % outputs);
  });
}

}  // namespace

/// A hybrid convolution quantises each image by itself.
Product convolutionOperands(const OpCall& call) {
  Product product = productOperands(call);
  product.hybridRun = product.input.count() / product.input.dim(0);
  if (call.kind == Conv2D && product.weights.isQuantized())
    product.hybridAsymmetric = convolvesAsymmetrically(product.input, product.weights);
  if (call.kind == Conv3D) product.weightsExchange = {product.weights.dim(3), product.weights.dim(4)};
  return product;
}

void addConvolutionKernels(KernelTable& table) {
  table.add({Conv2D, Convolution2DTransposeBias, TransposeConv}, acceptsProduct, kernel<convolve>);
  table.add({Conv3D, Conv3DTranspose}, acceptsProduct, kernel<convolveVolume>);
  table.add(DepthwiseConv2D, acceptsProduct, kernel<convolveDepthwise>);
}

}  // namespace passlens::runtime::reference::numeric
