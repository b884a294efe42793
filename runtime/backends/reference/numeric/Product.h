// What convolutions and matrix products share: everything but the loop that pairs inputs with weights.
#pragma once

#include <array>

#include "runtime/backends/reference/numeric/Elements.h"

namespace passlens::runtime::reference::numeric {

/// What a loop works on: real values, or stored integers less their zero points. The sums start at zero.
template <class T>
struct Factors {
  using Sum = std::conditional_t<std::is_integral_v<T>, std::int64_t, float>;

  const T* input;
  const T* weights;
  Sum* sums;

  /// Of `length` consecutive inputs and weights.
  Sum dot(std::int64_t inputAt, std::int64_t weightsAt, std::int64_t length) const {
    const T* x = input + inputAt;
    const T* w = weights + weightsAt;
    // Separate partial sums let the compiler use vector instructions.
    std::array<Sum, 4> lanes{};
    for (; length >= 4; length -= 4, x += 4, w += 4) {
      for (int lane = 0; lane < 4; ++lane) lanes[lane] += x[lane] * w[lane];
    }
    for (int lane = 0; lane < length; ++lane) lanes[0] += x[lane] * w[lane];
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }
};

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

template <class T>
using ProductLoop = std::function<void(const Factors<T>&)>;
void runProduct(const OpCall& call, const Product& product, const ProductLoop<float>& floatLoop,
                const ProductLoop<std::int16_t>& integerLoop);

/// Reads the operands, runs the loop in their arithmetic, then adds the bias, rescales and clamps.
template <class GenericLoop>
void runProduct(const OpCall& call, const Product& product, const GenericLoop& loop) {
  runProduct(call, product, loop, loop);
}

}  // namespace passlens::runtime::reference::numeric
