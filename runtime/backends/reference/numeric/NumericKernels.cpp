#include "runtime/backends/reference/numeric/NumericKernels.h"

#include <algorithm>

#include "core/support/Error.h"

namespace passlens::runtime::reference {

std::optional<OpCall> numeric::withDenseInputs(const OpCall& call) {
  if (std::ranges::none_of(call.inputs, [](const TensorRef& input) { return input.sparsity != nullptr; })) return {};
  if (!call.output().hasBytes) unsupported("the shape of its result depends on a sparse operand");
  OpCall dense = call;
  for (TensorRef& input : dense.inputs) {
    if (!input.sparsity) continue;
    TensorRef expanded = TensorRef::constantOf(input.toTensor());
    expanded.blocks = input.blocks;
    input = std::move(expanded);
  }
  return dense;
}

void addNumericKernels(KernelTable& table) {
  numeric::addBinaryKernels(table);
  numeric::addConversionKernels(table);
  numeric::addConvolutionKernels(table);
  numeric::addMatrixProductKernels(table);
  numeric::addNormalisationKernels(table);
  numeric::addPoolingKernels(table);
  numeric::addReductionKernels(table);
  numeric::addResizeKernels(table);
  numeric::addSoftmaxKernels(table);
  numeric::addUnaryKernels(table);
}

}  // namespace passlens::runtime::reference
