#include "runtime/backends/reference/numeric/Product.h"

#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/loops/Hybrid.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

template <class T>
Values<T> exchanged(Values<T> values, const Exchange& exchange) {
  const auto [rows, columns, inner] = exchange;
  if (rows == 1 || columns == 1) return values;
  Buffer buffer = bufferOf<T>(values.size());
  T* next = buffer.as<T>().data();
  for (std::size_t first = 0; first < values.size(); first += rows * columns * inner) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = 0; row < rows; ++row) {
        for (const T value : values.subspan(first + (row * columns + column) * inner, inner)) *next++ = value;
      }
    }
  }
  return Values<T>::of(std::move(buffer));
}

/// The values that remain of a hybrid operator's input once it has been quantised.
Values<float> coarsened(const Values<float>& values, std::size_t run, bool asymmetric) {
  Buffer buffer = bufferOf<float>(values.size());
  loops::coarsen(std::ssize(values), run, asymmetric, values.data(), buffer.as<float>().data());
  return Values<float>::of(std::move(buffer));
}

void runFloats(const OpCall& call, const Product& product, const std::function<void(const FloatFactors&)>& loop) {
  Values<float> input = exchanged(readReals(product.input), product.inputExchange);
  if (holdsIntegers(product.weights) && bitsOf(product.weights.type) <= 8) {
    input = coarsened(input, product.hybridRun, product.hybridAsymmetric);
  }
  const Values<float> weights = exchanged(readReals(product.weights), product.weightsExchange);
  const Values<float> bias = product.bias ? readReals(product.bias) : Values<float>();
  writeStored<float>(call.output(), [&](std::span<float> y) {
    loop({{floatClamp(call.activation)}, input.data(), weights.data(), bias.empty() ? nullptr : bias.data(), y.data()});
  });
}

void runIntegers(const OpCall& call, const Product& product, const std::function<void(const IntegerFactors&)>& loop) {
  const Values<std::int16_t> input = exchanged(readCentred(product.input), product.inputExchange);
  const Values<std::int16_t> weights = exchanged(readCentred(product.weights), product.weightsExchange);
  const std::size_t channels = rowLength(call.output());
  const std::vector<std::int64_t> bias = product.bias ? product.bias.integers() : std::vector<std::int64_t>(channels);
  loops::IntegerProducts<std::int64_t> products{0, 0, nullptr, 1, sumsIn64Bits(call, product)};
  std::vector<Multiplier> factors;
  if (holdsQuantized(call.output())) {
    factors = productMultipliers(call.kind, product.input, product.weights, call.output(), channels);
    products.multipliers = factors.data();
    products.output = outputStage(call.output(), call.activation);
  }
  writeStored<std::int64_t>(call.output(), [&](std::span<std::int64_t> y) {
    loop({products, input.data(), weights.data(), bias.data(), y.data()});
  });
}

}  // namespace

Product productOperands(const OpCall& call) {
  const bool shapeComesFirst = call.kind == OpKind::TransposeConv || call.kind == OpKind::Conv3DTranspose;
  Product product{call.input(shapeComesFirst ? 2 : 0), call.input(1), call.input(shapeComesFirst ? 3 : 2)};
  // Early converters labelled the signed weights of hybrid operators as uint8.
  TensorRef& weights = product.weights;
  if (holdsFloats(product.input) && weights.type == ElementType::UInt8 && weights.zeroPoint() == 0 &&
      !weights.isPerChannel() && !weights.blocks) {
    weights.type = ElementType::Int8;
  }
  return product;
}

bool sumsIn64Bits(const OpCall& call, const Product& product) {
  return product.input.type == ElementType::Int16 &&
         (product.bias ? product.bias.type != ElementType::Int32
                       : call.attributes.text("quantized_bias_type") != "INT32");
}

bool acceptsProduct(const OpCall& call) {
  const Product product = productOperands(call);
  const TensorRef& weights = product.weights;
  const TensorRef& bias = product.bias;
  if (holdsFloats(call.output())) {
    const bool hasScales = weights.isQuantized() || (weights.quantization && weights.quantization->blocks);
    return holdsFloats(product.input) && (holdsFloats(weights) || (holdsIntegers(weights) && hasScales)) &&
           (!bias || holdsFloats(bias) || bias.isQuantized());
  }
  if (!holdsSmallIntegers(product.input) || !holdsSmallIntegers(weights)) return false;
  // BatchMatMul can leave its sums as they are.
  if (call.output().type == ElementType::Int32) return call.kind == OpKind::BatchMatMul;
  return holdsQuantized(product.input) && weights.isQuantized() && holdsQuantized(call.output()) &&
         (!bias || holdsIntegers(bias));
}

void runProduct(const OpCall& call, const Product& product, const std::function<void(const FloatFactors&)>& floatLoop,
                const std::function<void(const IntegerFactors&)>& integerLoop) {
  if (holdsFloats(call.output())) return runFloats(call, product, floatLoop);
  runIntegers(call, product, integerLoop);
}

}  // namespace passlens::runtime::reference::numeric
