#include "runtime/loops/MatrixProduct.h"

#include <algorithm>
#include <cmath>

#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/backends/reference/numeric/Product.h"

namespace passlens::runtime::reference::numeric {
namespace {

using Integer = std::int64_t;

/// Undoes the layouts in which some runtimes want their weights.
void unshuffle(std::string_view format, Product& product) {
  if (format.empty() || format == "DEFAULT") return;
  TensorRef& weights = product.weights;
  const bool ofBytes = format == "SHUFFLED4x16INT8";
  require(ofBytes || format == "SHUFFLED16x1FLOAT32", "the format of the weights is unknown");
  const Integer blockRows = ofBytes ? 4 : 16;
  const Integer blockColumns = ofBytes ? 16 : 1;
  require(weights.dim(0) % blockRows == 0 && weights.dim(1) % blockColumns == 0,
          "the shuffled weights are not whole blocks of {} by {}", blockRows, blockColumns);
  product.weightsExchange = {weights.dim(1) / blockColumns, blockRows, blockColumns};
  if (ofBytes && weights.type == ElementType::UInt8) {
    // The zero point of 128 has already been subtracted from these bytes.
    weights.type = ElementType::Int8;
    weights.quantization = std::make_shared<Quantization>(Quantization{.scales = {weights.scale()}, .zeroPoints = {0}});
  }
}

/// No other operator heeds a fused activation that is not a clamp.
void applyOtherActivation(const OpCall& call) {
  const std::string_view activation = call.attributes.text("fused_activation_function");
  if (call.output().type != ElementType::Float32 || (activation != "TANH" && activation != "SIGN_BIT")) return;
  for (float& y : std::span(call.output().data<float>(), call.output().count())) {
    y = activation == "TANH" ? std::tanh(y) : static_cast<float>(std::signbit(y));
  }
}

void multiply(const OpCall& call, const std::stop_token& stop) {
  const Matrices m = matricesOf(call);
  runProduct(call, m.product, [&](const auto& factors) {
    loops::multiply(loops::MatrixProduct<decltype(factors.products)>{m.rows, m.columns, m.depth, factors.products},
                    broadcastSteps(m.batches, m.inputBatches, m.weightBatches), factors.input, factors.weights,
                    factors.bias, factors.output, [&] { throwIfStopped(stop); });
  });
}

void fullyConnected(const OpCall& call, const std::stop_token& stop) {
  multiply(call, stop);
  applyOtherActivation(call);
  std::ranges::fill(call.output(1).bytes, std::byte{});
}

}  // namespace

Matrices matricesOf(const OpCall& call) {
  Matrices m{productOperands(call)};
  Product& product = m.product;
  if (call.kind == OpKind::FullyConnected) {
    unshuffle(call.attributes.text("weights_format"), product);
    m.columns = product.weights.dim(0);
    m.depth = product.weights.dim(1);
    m.rows = call.output().count() / m.columns;
  } else {
    const bool adjointInput = call.attributes.flag("adj_x");
    const auto batchesOf = [](const TensorSpec& x) { return shapes::axesOf(x.shape, 0, x.rank() - 2); };
    m = {product,
         call.output().dim(-2),
         call.output().dim(-1),
         product.input.dim(adjointInput ? -2 : -1),
         batchesOf(call.output()),
         batchesOf(product.input),
         batchesOf(product.weights)};
    // LiteRT leaves the zero points out of sums that it does not rescale.
    if (call.output().type == ElementType::Int32) product.input.quantization = product.weights.quantization = nullptr;
    if (adjointInput) product.inputExchange = {m.depth, m.rows};
    if (!call.attributes.flag("adj_y")) product.weightsExchange = {m.depth, m.columns};
  }
  product.hybridRun = m.depth;
  product.hybridAsymmetric = product.weights.blocks || call.attributes.flag("asymmetric_quantize_inputs");
  return m;
}

void addMatrixProductKernels(KernelTable& table) {
  table.add(OpKind::FullyConnected, acceptsProduct, kernel<fullyConnected>);
  table.add(OpKind::BatchMatMul, acceptsProduct, kernel<multiply>);
}

}  // namespace passlens::runtime::reference::numeric
