#include "engine/quantize/TimeModel.h"

#include "core/ops/OperatorTable.h"
#include "passes/fitting/OperatorSets.h"

namespace passlens::engine::quantize {
namespace {

using passes::quantize::KernelSet;
using passes::quantize::Precision;

/// For one type of activation.
struct Rates {
  double mac;
  double element;   ///< Read or written by a simple operator.
  double plainMac;  ///< The same two for an operator that has no tuned kernel.
  double plainElement;
};

struct TargetRates {
  Rates float32, int16, int8;
  double perOperator;
  double perWeightByte;
};

constexpr TargetRates ratesOf(KernelSet target) {
  switch (target) {
    // XNNPACK has no int16 at all.
    case KernelSet::Litert:
      return {{1, 5, 1, 5}, {60, 200, 60, 200}, {0.3, 4, 2, 60}, 20000, 2};
    // The GPU computes in floats whatever the file says, and imitates int8 at some cost.
    case KernelSet::LitertGpu:
      return {{1, 5, 1, 5}, {600, 2000, 600, 2000}, {1, 10, 1, 10}, 200000, 0};
    case KernelSet::Micro:
      return {{1, 1, 1, 1}, {0.3, 2, 0.6, 2}, {0.15, 1.5, 0.5, 1.5}, 200, 0};
    // Floats are left to the microcontroller.
    case KernelSet::EthosU:
      return {{1, 1, 1, 1}, {0.004, 0.02, 0.004, 0.02}, {0.002, 0.01, 0.002, 0.01}, 20, 0};
    case KernelSet::Onert:
      break;
  }
  return {{1, 5, 1, 5}, {60, 200, 60, 200}, {0.6, 10, 2, 60}, 20000, 2};
}

bool hasTunedIntegerKernel(OpKind kind) {
  using enum OpKind;
  return passes::isAmong(kind, std::array{Add,
                                          Concatenation,
                                          Conv2D,
                                          DepthwiseConv2D,
                                          EmbeddingLookup,
                                          FullyConnected,
                                          LeakyReLU,
                                          Logistic,
                                          MaxPool2D,
                                          Mean,
                                          Mul,
                                          Pad,
                                          ReLU,
                                          ReLU6,
                                          Reshape,
                                          ResizeBilinear,
                                          Slice,
                                          Split,
                                          StridedSlice,
                                          Sub,
                                          Tanh,
                                          Transpose,
                                          TransposeConv});
}

}  // namespace

double timeFor(const Work& work, Precision precision, KernelSet target) {
  const TargetRates all = ratesOf(target);
  const bool isDynamic = precision == Precision::Int8Dynamic || precision == Precision::Int4;
  const Rates& rates = precision == Precision::Int8    ? all.int8
                       : precision == Precision::Int16 ? all.int16
                                                       : all.float32;
  const bool isPlain = isStatic(precision) && !hasTunedIntegerKernel(work.kind);
  const double elements = work.kind == OpKind::Reshape ? 0 : work.inputElements + work.outputElements;
  double time = all.perOperator + elements * (isPlain ? rates.plainElement : rates.element);

  // A depthwise convolution uses each value that it loads only once.
  const double macs = work.macs * (work.kind == OpKind::DepthwiseConv2D && precision != Precision::Int16 ? 3 : 1);
  const bool keepsIntegers = isStatic(precision) || isDynamic;
  time += work.weights * all.perWeightByte * (keepsIntegers ? bitsOf(weightType(precision)) / 8.0 : 4);
  if (!isDynamic) return time + macs * (isPlain ? rates.plainMac : rates.mac);
  return time + macs * all.int8.mac * (precision == Precision::Int4 ? 1.4 : 1) +
         timeToConvert(work.inputElements, target);
}

double timeToConvert(double elements, KernelSet target) {
  const TargetRates all = ratesOf(target);
  return all.perOperator + 2 * elements * all.float32.element;
}

}  // namespace passlens::engine::quantize
