// FullyConnected and BatchMatMul.
#pragma once

#include "runtime/loops/Products.h"
#include "runtime/loops/Walk.h"

namespace passlens::loops {

/// Inputs of [rows, depth] times weights of [columns, depth].
template <class Products>
struct MatrixProduct {
  Index rows, columns, depth;
  Products products;

  template <class Input, class Weights, class Bias, class Output>
  void multiplyRow(const Input* input, const Weights& weights, Index weightsAt, const Bias* bias,
                   Output* output) const {
    for (Index column = 0; column < columns; ++column) {
      output[column] = static_cast<Output>(
          products.finish(products.dot(input, weights, weightsAt + column * depth, depth), bias, column));
    }
  }
};

/// The walk is through the batches of the input and of the weights. poll() is called before each row.
template <class Products, class Input, class Weights, class Bias, class Output, class Poll = void (*)()>
void multiply(
    const MatrixProduct<Products>& product, Walk batches, const Input* input, const Weights& weights, const Bias* bias,
    Output* output, const Poll& poll = [] {}) {
  forEachElement(batches, [&](Index inputBatch, Index weightBatch) {
    for (Index row = 0; row < product.rows; ++row, output += product.columns) {
      poll();
      product.multiplyRow(input + (inputBatch * product.rows + row) * product.depth, weights,
                          weightBatch * product.columns * product.depth, bias, output);
    }
  });
}

}  // namespace passlens::loops
