// What convolutions and matrix products share: everything but the loop that pairs inputs with weights.
#pragma once

#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/loops/Products.h"

namespace passlens::runtime::reference::numeric {

/// What a loop works on: real values, or stored integers less their zero points.
template <class Products, class Factor, class Result>
struct Factors {
  Products products;
  const Factor* input;
  const Factor* weights;
  const Result* bias;  ///< May be null.
  Result* output;
};
using FloatFactors = Factors<loops::FloatProducts, float, float>;
using IntegerFactors = Factors<loops::IntegerProducts<std::int64_t>, std::int16_t, std::int64_t>;

/// Reads a tensor as [any, rows, columns, inner] and exchanges its rows and columns.
struct Exchange {
  std::int64_t rows = 1, columns = 1, inner = 1;
};

struct Product {
  TensorRef input;
  TensorRef weights;
  TensorRef bias;
  Exchange inputExchange;
  Exchange weightsExchange;
  /// A hybrid operator quantises its input in runs of this many values.
  std::int64_t hybridRun = 1;
  bool hybridAsymmetric = true;
};

/// For an operator whose weights are input 1, and whose bias follows both factors.
bool acceptsProduct(const OpCall& call);
Product productOperands(const OpCall& call);
/// Whether the sums are rescaled by rescaleWide(). Otherwise they wrap to 32 bits, for rescale().
bool sumsIn64Bits(const OpCall& call, const Product& product);

/// With how a hybrid one quantises its input.
Product convolutionOperands(const OpCall& call);

/// A FullyConnected or BatchMatMul: batches of [rows, depth] inputs times [columns, depth] weights.
struct Matrices {
  Product product;
  std::int64_t rows = 0, columns = 0, depth = 0;
  Shape batches, inputBatches, weightBatches;  ///< They broadcast.
};
Matrices matricesOf(const OpCall& call);

void runProduct(const OpCall& call, const Product& product, const std::function<void(const FloatFactors&)>& floatLoop,
                const std::function<void(const IntegerFactors&)>& integerLoop);

/// Reads the operands, and runs the loop in their arithmetic.
template <class GenericLoop>
void runProduct(const OpCall& call, const Product& product, const GenericLoop& loop) {
  runProduct(call, product, loop, loop);
}

}  // namespace passlens::runtime::reference::numeric
