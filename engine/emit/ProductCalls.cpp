// Convolutions, matrix products and pools.
#include "core/ops/shapes/Axes.h"
#include "core/tensor/TensorValues.h"
#include "engine/emit/Calls.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/backends/reference/numeric/Product.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::engine::emitter {
namespace {

namespace numeric = runtime::reference::numeric;

/// The arithmetic of a product, and its weights and bias as that takes them.
struct Arithmetic {
  std::string type, value, weights, bias;
};

std::size_t dataSlotOf(const OpCall& call) { return call.kind == OpKind::TransposeConv ? 2 : 0; }

bool isHybrid(const numeric::Product& product) { return isFloat(product.input.type) && !isFloat(product.weights.type); }

std::string scaledWeights(CallWriter& writer, const TensorRef& weights) {
  const bool isSigned = weights.type == ElementType::Int8 || weights.type == ElementType::Int4;
  writer.needTypes(isSigned && writer.call.input(1).type == weights.type && weights.constant);
  std::vector<float> scales;
  std::int64_t run = weights.count();
  bool hasZeroPoints = false;
  if (weights.blocks) {
    const std::vector<double> values = realValues(weights.blocks->scales);
    scales.assign(values.begin(), values.end());
    run = weights.count() / std::ssize(scales);
    hasZeroPoints = weights.blocks->zeroPoints.has_value();
  } else {
    scales = weights.quantization->scales;
    if (weights.isPerChannel())
      run = shapes::splitAt(weights.shape, shapes::resolveAxis(weights.quantization->axis, weights.rank())).inner;
    hasZeroPoints = std::ranges::any_of(weights.quantization->zeroPoints, [](auto zero) { return zero != 0; });
  }
  if (hasZeroPoints) unsupported("its weights have zero points, and its input is float");
  writer.include("Hybrid.h");
  return fmt::format("loops::ScaledWeights<{}>{}", bitsOf(weights.type),
                     braced(writer.input(1), writer.defineTable("float", scales), named("run", run), scales.size()));
}

Arithmetic arithmeticOf(CallWriter& writer, const numeric::Product& product) {
  const OpCall& call = writer.call;
  const std::size_t biasSlot = call.kind == OpKind::TransposeConv ? 3 : 2;
  const auto hasBiasOf = [&](auto... types) { return !product.bias || ((product.bias.type == types) || ...); };
  if (isFloat(call.output().type)) {
    writer.needTypes(hasBiasOf(ElementType::Float32));
    return {"loops::FloatProducts", braced(runtime::floatClamp(call.activation)),
            isHybrid(product) ? scaledWeights(writer, product.weights) : writer.input(1), writer.input(biasSlot)};
  }
  const TensorRef& weights = product.weights;
  const std::int32_t inputZeroPoint = runtime::checkedZeroPoint(product.input);
  const std::int32_t weightZeroPoint = runtime::checkedZeroPoint(weights);
  const bool isShort = product.input.type == ElementType::Int16;
  const auto differs = [&](auto zero) { return zero != weightZeroPoint; };
  writer.needTypes(bytesOf(weights.type) > 0 && numeric::holdsQuantized(call.output()) &&
                   hasBiasOf(ElementType::Int32, ElementType::Int64) && !product.input.isPerChannel() &&
                   std::ranges::none_of(weights.quantization->zeroPoints, differs) &&
                   (!isShort || inputZeroPoint == 0) && (bytesOf(weights.type) == 1 || weightZeroPoint == 0));
  std::vector<runtime::Multiplier> multipliers =
      runtime::productMultipliers(call.kind, product.input, weights, call.output(), call.output().dim(-1));
  const bool hasSeveral = std::ranges::count(multipliers, multipliers.front()) < std::ssize(multipliers);
  if (!hasSeveral) multipliers.resize(1);
  return {fmt::format("loops::IntegerProducts<{}>", isShort ? "std::int64_t" : "std::uint32_t"),
          braced(named("inputZeroPoint", inputZeroPoint), named("weightZeroPoint", weightZeroPoint),
                 writer.defineTable("loops::Multiplier", multipliers), hasSeveral ? 1 : 0,
                 named("isWide", numeric::sumsIn64Bits(call, product)),
                 runtime::outputStage(call.output(), call.activation)),
          writer.input(1), writer.input(biasSlot, ElementType::Int32)};
}

/// Gives what remains of a hybrid operator's input once it has been quantised.
std::string coarsened(CallWriter& writer, const numeric::Product& product, const std::string& input) {
  std::string values = writer.scratch("float", bytesIn(product.input));
  writer.invoke("Hybrid.h", "coarsen", product.input.count(), named("run", product.hybridRun),
                named("asymmetric", product.hybridAsymmetric), input, values);
  return values;
}

/// Gives a copy with the last two axes exchanged, unless that changes nothing.
std::string exchanged(CallWriter& writer, const TensorRef& tensor, const numeric::Exchange& exchange,
                      const std::string& operand) {
  const auto [rows, columns, inner] = exchange;
  if (rows == 1 || columns == 1) return operand;
  const Shape shape{tensor.count() / rows / columns, columns, rows};
  std::string copy = writer.scratch(cppType(tensor.type), bytesIn(tensor));
  writer.invoke(
      "Moves.h", "move",
      writer.defineWalk(runtime::reference::stepsOf(shape, Shape{rows * columns, 1, columns}, denseStrides(shape))),
      bytesOf(tensor.type), operand, copy);
  return copy;
}

template <class... Operands>
void slide(CallWriter& writer, const std::string& layer, const std::string& image, const Operands&... operands) {
  const TensorRef& result = writer.call.output();
  if (writer.row().empty())
    return writer.invoke("Window.h", "slide", layer, result.dim(0) * result.dim(1), image, writer.output(),
                         operands...);
  writer.invoke("Window.h", "slideRow", layer, writer.row(), image, writer.outputRow(), operands...);
}

void needImage(const TensorRef& image) {
  if (image.count() == 0) unsupported("its input is empty");
}

}  // namespace

void writeConvolution(CallWriter& writer) {
  const OpCall& call = writer.call;
  needImage(call.input(dataSlotOf(call)));
  if (call.kind == OpKind::TransposeConv && !call.input(0).constant) unsupported("a shape is known only at run time");
  const numeric::Product product = numeric::convolutionOperands(call);
  const loops::Window window = runtime::reference::windowOf(call);
  const Arithmetic arithmetic = arithmeticOf(writer, product);
  const std::int64_t groups = call.kind == OpKind::Conv2D ? product.input.dim(3) / product.weights.dim(3) : 1;
  const std::string layer = call.kind == OpKind::DepthwiseConv2D
                                ? writer.define(fmt::format("loops::DepthwiseConvolution<{}>", arithmetic.type),
                                                braced(window, arithmetic.value))
                                : writer.define(fmt::format("loops::Convolution<{}>", arithmetic.type),
                                                braced(window, named("groups", groups), arithmetic.value));
  writer.include("Convolution.h");
  if (!isHybrid(product) && !window.isTransposed) writer.workByRows();
  const std::string image =
      isHybrid(product) ? "Rows<const float>" + braced(coarsened(writer, product, writer.input(dataSlotOf(call))),
                                                       window.across.input * window.inputChannels,
                                                       product.input.dim(0) * window.down.input)
                        : writer.windowRows(dataSlotOf(call), window);
  slide(writer, layer, image, arithmetic.weights, arithmetic.bias);
}

void writeMatrixProduct(CallWriter& writer) {
  const OpCall& call = writer.call;
  needImage(call.input(0));
  const std::string_view format = call.attributes.text("weights_format");
  const std::string_view activation = call.attributes.text("fused_activation_function");
  if (!format.empty() && format != "DEFAULT") unsupported("its weights are shuffled");
  if (activation == "TANH" || activation == "SIGN_BIT") unsupported("its activation is not a clamp");
  const numeric::Matrices m = numeric::matricesOf(call);
  const numeric::Product& product = m.product;
  const Arithmetic arithmetic = arithmeticOf(writer, product);
  writer.needTypes(!isHybrid(product) || product.weightsExchange.rows == 1 || product.weightsExchange.columns == 1);
  std::string input = exchanged(writer, product.input, product.inputExchange, writer.input(0));
  if (isHybrid(product)) input = coarsened(writer, product, input);
  const std::string weights = exchanged(writer, product.weights, product.weightsExchange, arithmetic.weights);
  const std::string layer = writer.define(
      fmt::format("loops::MatrixProduct<{}>", arithmetic.type),
      braced(named("rows", m.rows), named("columns", m.columns), named("depth", m.depth), arithmetic.value));
  writer.invoke("MatrixProduct.h", "multiply", layer,
                writer.defineWalk(runtime::reference::broadcastSteps(m.batches, m.inputBatches, m.weightBatches)),
                input, weights, arithmetic.bias, writer.output());
}

void writePool(CallWriter& writer) {
  const OpCall& call = writer.call;
  needImage(call.input(0));
  const loops::Window window = runtime::reference::windowOf(call);
  const std::string divisor = named("leastDivisor", runtime::reference::leastDivisorOf(call));
  const bool isMax = call.kind == OpKind::MaxPool2D;
  std::string layer;
  if (isFloat(call.output().type)) {
    const runtime::Clamp<float> clamp = runtime::floatClamp(call.activation);
    layer = isMax ? writer.define("loops::MaxPool<float>", braced(window, clamp))
                  : writer.define("loops::FloatAveragePool",
                                  braced(window, divisor, named("isOfSquares", call.kind == OpKind::L2Pool2D), clamp));
  } else {
    const runtime::OutputStage stage = runtime::outputStage(call.output(), call.activation);
    const std::string clamp = braced(stage.min, stage.max);
    layer = isMax ? writer.define("loops::MaxPool<std::int32_t>", braced(window, clamp))
                  : writer.define(
                        "loops::IntegerAveragePool",
                        braced(window, divisor, named("zeroPoint", runtime::checkedZeroPoint(call.input(0))), clamp));
  }
  writer.include("Pooling.h");
  writer.workByRows();
  slide(writer, layer, writer.windowRows(0, window));
}

}  // namespace passlens::engine::emitter
