#include "runtime/reference/numeric/Families.h"

namespace passlens::runtime::reference {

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
