// Everything that product.comp computes.
#include <cstring>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/numeric/Product.h"
#include "runtime/backends/vulkan/plans/Tiles.h"

namespace passlens::runtime::vulkan {
namespace {

namespace numeric = reference::numeric;

constexpr std::size_t kWeights = 1;
constexpr Integer kMostWideTerms = 65536;  // See finishWideChannel() in common.glsl.

/// Maps (matrix, column, position on the inner axis) to an index into the weights, or to -1 for a zero.
using WeightOrder = std::function<Integer(Integer, Integer, Integer)>;

struct Product {
  std::string name;
  Integer rows = 1, columns = 1;
  Integer taps = 1, depth = 1;
  Integer rowStride = 1, depthStride = 1;  ///< In the input.
  Integer matrices = 1;                    ///< Of weights.
  bool innerFirst = false;                 ///< A matrix is [inner, columns], and not [columns, inner].
  WeightOrder order;                       ///< Set if the weights have neither layout.
  std::vector<Axis> layers;                ///< Strides in the input, in matrices, and in the result.
  std::size_t inputSlot = 0, biasSlot = 2;

  Integer inner() const { return taps * depth; }
};

/// [matrix, column, inner], with the inner axis padded to whole quads.
Bytes packWeights(const TensorRef& weights, const Product& product, ElementType type) {
  const Integer inner = product.inner();
  const Integer padded = alignUp(inner, 4);
  const std::size_t width = bytesOf(type);
  Buffer packed(product.matrices * product.columns * padded * width);
  if (width == 1) std::ranges::fill(packed.as(), static_cast<std::byte>(weights.zeroPoint()));
  const numeric::Values<float> values = type == weights.type ? numeric::Values<float>()
                                        : isFloat(type)      ? numeric::readReals(weights)
                                                             : numeric::readStored<float>(weights);
  for (Integer line = 0; line < product.matrices * product.columns; ++line) {
    const Integer matrix = line / product.columns;
    const Integer column = line % product.columns;
    for (Integer k = 0; k < inner; ++k) {
      const Integer plain = product.innerFirst ? (matrix * inner + k) * product.columns + column : line * inner + k;
      const Integer from = product.order ? product.order(matrix, column, k) : plain;
      if (from < 0) continue;
      if (type == weights.type) {
        std::memcpy(packed.data() + (line * padded + k) * width, &weights.bytes[from * width], width);
      } else {
        storeValue(type, packed.data(), line * padded + k, values[from]);
      }
    }
  }
  return std::move(packed).freeze();
}

/// Packs constant weights, unless their inner axis is already contiguous and a multiple of four long. Returns the
/// number of elements in one matrix.
Integer bindWeights(Planner& planner, Dispatch& dispatch, const Product& product) {
  const TensorRef weights = numeric::productOperands(planner.call).weights;
  const bool hybrid = isHybrid(planner.call);
  const bool halves = planner.traits.rounds(weights.type);
  const bool inQuads = !product.order && !product.innerFirst && product.inner() % 4 == 0 &&
                       (!hybrid || scaleRunOf(weights).value_or(1) % 4 == 0);
  if (product.order || (hybrid && !inQuads)) planner.constantInput(kWeights);
  if (!weights.constant || (inQuads && !halves)) {
    dispatch.bind(B, {Source::Kind::Input, kWeights}, weights.type);
    dispatch.set({{"quadsInB", inQuads},
                  {"columnStrideB", product.innerFirst ? 1 : product.inner()},
                  {"depthStrideB", product.innerFirst ? product.columns : 1},
                  {"scalesB", hybrid}});
    if (hybrid) bindScales(planner, dispatch, weights);
    return product.columns * product.inner();
  }
  const ElementType type = halves                      ? ElementType::Float16
                           : hybrid                    ? ElementType::Float32
                           : bitsOf(weights.type) == 4 ? ElementType::Int8
                                                       : weights.type;
  const Integer padded = alignUp(product.inner(), 4);
  const Integer count = elementCount(Shape{product.matrices, product.columns, padded});
  if (count == kDynamic) unsupported("its packed weights would be too large");
  dispatch.bind(B,
                planner.pack({"weights",
                              count * static_cast<Integer>(bytesOf(type)),
                              {kWeights},
                              [=] { return packWeights(weights, product, type); }}),
                type);
  dispatch.set({{"quadsInB", true}, {"columnStrideB", padded}});
  return product.columns * padded;
}

Dispatch& addProduct(Planner& planner, Product product) {
  const OpCall& call = planner.call;
  const TensorRef& weights = call.input(kWeights);
  const bool packed =
      planner.traits.hasPackedDot && holdsBytes(call.input(product.inputSlot)) && bitsOf(weights.type) == 8;
  ProductSize size{1, product.rows, product.columns, product.inner(), isWide(call), packed};
  for (const Axis& axis : product.layers) size.layers *= axis.extent;
  if (size.wide && size.inner > kMostWideTerms * (bitsOf(weights.type) == 16 ? 1 : 4))
    unsupported("its sums of {} products are too long for a shader", size.inner);

  const std::string_view shader = holdsFloats(call.output()) ? "product_f32"
                                  : size.wide                ? "product_q16"
                                  : packed                   ? "product_dot"
                                                             : "product_q8";
  const Source input = prepareFactor(planner, product.inputSlot, product.depth, product.depthStride);
  Dispatch& dispatch = planner.addMapping(shader, size.layers, 1, product.inputSlot);
  dispatch.sources[A] = input;
  setFactors(planner, dispatch, product.inputSlot, product.biasSlot);
  if (packed) dispatch.set({{"centresB", dispatch.arguments.zeroB != (weights.type == ElementType::UInt8 ? 128 : 0)}});
  const Integer matrixSize = bindWeights(planner, dispatch, product);
  for (Axis& axis : product.layers) axis.strides[1] *= matrixSize;
  setWalk(dispatch, mergeAxes(product.layers));

  const Tile tile = chooseTile(size, planner.traits);
  dispatch.groups = size.groups(tile);
  // A tile loads its rows and columns, multiplies them, and stores its results.
  dispatch.work =
      dispatch.groups *
      (size.inner * ((tile.rows + tile.columns) * kElementWork / 4 + tile.rows * tile.columns * (size.wide ? 2 : 1)) +
       tile.rows * tile.columns * kElementWork);
  dispatch.set({{"rows", product.rows},
                {"columns", product.columns},
                {"depth", product.depth},
                {"rowStrideA", product.rowStride},
                {"depthStrideA", product.depthStride},
                {"rowStrideOut", product.columns},
                {"layerChannels", 0},
                {"pointwise", true},
                {"quadsInA", product.depthStride == 1 && product.depth % 4 == 0},
                {"quadsInOut", product.columns % 4 == 0},
                {"tileRows", tile.rows},
                {"tileColumns", tile.columns},
                {"tileQuads", tile.quads},
                {"threadRows", tile.threadRows}});
  planner.plan.description = product.name;
  planner.plan.tile =
      fmt::format("tile {}x{}x{}, {}x4 per invocation", tile.rows, tile.columns, 4 * tile.quads, tile.threadRows);
  if (tile.slices > 1) planner.plan.tile += fmt::format(", split {} ways", tile.slices);
  return dispatch;
}

/// For each channel: the low word of its bias, a mantissa, an exponent and the high word.
Bytes channelTable(const OpCall& call, std::size_t inputSlot, std::size_t biasSlot, Integer channels) {
  const std::vector<Multiplier> factors =
      productMultipliers(call.kind, call.input(inputSlot), call.input(kWeights), call.output(), channels);
  const std::vector<Integer> bias = call.input(biasSlot) ? call.input(biasSlot).integers() : Shape(channels);
  std::vector<std::array<std::int32_t, 4>> table(channels);
  for (Integer c = 0; c < channels; ++c)
    table[c] = {static_cast<std::int32_t>(bias[c]), factors[c].mantissa, factors[c].exponent,
                static_cast<std::int32_t>(bias[c] >> 32)};
  return Bytes::copyOf(table);
}

}  // namespace

bool isHybrid(const OpCall& call) { return holdsFloats(call.output()) && isInteger(call.input(kWeights).type); }
bool isWide(const OpCall& call) { return numeric::sumsIn64Bits(call, numeric::productOperands(call)); }

Source prepareFactor(Planner& planner, std::size_t inputSlot, Integer depth, Integer depthStride) {
  const OpCall& call = planner.call;
  const TensorRef& input = call.input(inputSlot);
  const TensorRef& weights = call.input(kWeights);
  if (!isHybrid(call) || bitsOf(weights.type) > 8) return {Source::Kind::Input, inputSlot};
  if (call.kind == OpKind::FullyConnected || call.kind == OpKind::BatchMatMul) {
    return addCoarsening(planner, inputSlot, depth, depthStride,
                         weights.blocks || call.attributes.flag("asymmetric_quantize_inputs"));
  }
  return addCoarsening(
      planner, inputSlot, input.count() / input.dim(0), 1,
      call.kind != OpKind::Conv2D || !weights.isQuantized() || convolvesAsymmetrically(input, weights));
}

void setFactors(Planner& planner, Dispatch& dispatch, std::size_t inputSlot, std::size_t biasSlot) {
  const OpCall& call = planner.call;
  const TensorRef& input = call.input(inputSlot);
  const TensorRef& weights = call.input(kWeights);
  const TensorRef& bias = call.input(biasSlot);
  if (holdsFloats(call.output())) {
    const bool takesWeights = holdsFloats(weights) || (isHybrid(call) && bitsOf(weights.type) <= 16 &&
                                                       (weights.isQuantized() || weights.blocks));
    planner.needTypes(holdsFloats(input) && takesWeights && (!bias || holdsFloats(bias)));
    if (bias) planner.bindInput(dispatch, C, biasSlot);
    dispatch.set({{"hasBias", bias.present}});
    return setBounds(dispatch, floatClamp(call.activation));
  }

  planner.needTypes(holdsQuantized(input) && holdsQuantized(call.output()) && !weights.blocks &&
                    (bitsOf(weights.type) <= 8 || weights.type == ElementType::Int16));
  for (const TensorRef* factor : {&input, &weights}) {
    if (factor->type == ElementType::Int16 && factor->zeroPoint() != 0)
      unsupported("no shader multiplies int16 with a zero point");
  }
  const std::vector<Integer>& zeroPoints = weights.quantization->zeroPoints;
  if (std::ranges::adjacent_find(zeroPoints, std::not_equal_to()) != zeroPoints.end())
    unsupported("no shader takes weights with a zero point for each channel");
  dispatch.arguments.zeroA = checkedZeroPoint(input);
  dispatch.arguments.zeroB = checkedZeroPoint(weights);
  setBounds(dispatch, outputStage(call.output(), call.activation));
  const Integer channels = call.output().shape.empty() ? 1 : call.output().dim(-1);
  Packing table{"channels", 16 * channels, {}, [=] { return channelTable(call, inputSlot, biasSlot, channels); }};
  if (bias && planner.constantInput(biasSlot)) table.replaces.push_back(static_cast<std::int32_t>(biasSlot));
  dispatch.sources[C] = planner.pack(std::move(table));
}

void planConvolution(Planner& planner) {
  const OpCall& call = planner.call;
  const Sweep2D sweep = sweepOf(call);
  const Integer inputs = call.input(0).dim(3);
  const Integer outputs = call.output().dim(3);
  const Integer depth = call.input(kWeights).dim(3);
  const Integer groups = inputs / depth;
  const std::string name =
      fmt::format("{}convolution {}x{}", groups > 1 ? "grouped " : "", sweep.window.height, sweep.window.width);
  Dispatch& dispatch = addProduct(planner, {.name = name,
                                            .rows = call.output().count() / outputs,
                                            .columns = outputs / groups,
                                            .taps = sweep.window.height * sweep.window.width,
                                            .depth = depth,
                                            .rowStride = inputs,
                                            .matrices = groups,
                                            .layers = {{groups, {depth, 1, outputs / groups}}}});
  if (groups > 1) dispatch.set({{"rowStrideOut", outputs}, {"layerChannels", outputs / groups}});
  if (sweep.window == Window2D{} && sweep.stride == Stride2D{} && sweep.padding == Padding2D{}) return;
  dispatch.set({{"pointwise", false}});
  setSweep(dispatch, call.input(0).shape, sweep);
}

/// Output pixels whose coordinates are equal modulo the stride form a phase, and use the same few filter taps. Each
/// phase runs as a small convolution with a reversed window, which avoids multiplying by inserted zeros.
void planTransposedConvolution(Planner& planner) {
  const OpCall& call = planner.call;
  const std::size_t inputSlot = call.kind == OpKind::TransposeConv ? 2 : 0;
  const Shape& image = call.input(inputSlot).shape;
  const Sweep2D whole = shapes::transposedSweepOf(call);
  const Integer down = whole.stride.vertical;
  const Integer across = whole.stride.horizontal;
  if (std::max(down, across) > 256) unsupported("its stride is too large for a shader");
  const Sweep2D phase{.window = {divideUp(whole.window.height, down), divideUp(whole.window.width, across)},
                      .dilation = {-1, -1},
                      .outputHeight = divideUp(whole.outputHeight + whole.padding.top, down),
                      .outputWidth = divideUp(whole.outputWidth + whole.padding.left, across)};
  const auto order = [=, depth = image[3]](Integer matrix, Integer column, Integer k) -> Integer {
    const Integer y = matrix / across + k / depth / phase.window.width * down;
    const Integer x = matrix % across + k / depth % phase.window.width * across;
    if (y >= whole.window.height || x >= whole.window.width) return -1;
    return ((column * whole.window.height + y) * whole.window.width + x) * depth + k % depth;
  };
  Dispatch& dispatch =
      addProduct(planner, {.name = fmt::format("transposed convolution {}x{}", whole.window.height, whole.window.width),
                           .rows = image[0] * phase.outputHeight * phase.outputWidth,
                           .columns = call.output().dim(3),
                           .taps = phase.window.height * phase.window.width,
                           .depth = image[3],
                           .rowStride = image[3],
                           .matrices = down * across,
                           .order = order,
                           .layers = {{down * across, {0, 1, 0}}},
                           .inputSlot = inputSlot,
                           .biasSlot = inputSlot == 0 ? 2U : 3U});
  setSweep(dispatch, image, phase);
  dispatch.set({{"pointwise", false},
                {"transposed", true},
                {"phasesDown", down},
                {"phasesAcross", across},
                {"filterHeight", whole.window.height},
                {"filterWidth", whole.window.width},
                {"cropTop", whole.padding.top},
                {"cropLeft", whole.padding.left},
                {"outputHeight", whole.outputHeight},
                {"outputWidth", whole.outputWidth}});
}

void planFullyConnected(Planner& planner) {
  const OpCall& call = planner.call;
  const std::string_view format = call.attributes.text("weights_format");
  if (call.output(1) || !(format.empty() || format == "DEFAULT")) unsupported("no shader reads shuffled weights");
  const std::string_view activation = call.attributes.text("fused_activation_function");
  if (activation == "TANH" || activation == "SIGN_BIT") unsupported("no shader fuses the activation {}", activation);
  const Integer columns = call.input(kWeights).dim(0);
  const Integer depth = call.input(kWeights).dim(1);
  addProduct(planner, {.name = "fully connected",
                       .rows = call.output().count() / columns,
                       .columns = columns,
                       .depth = depth,
                       .rowStride = depth});
}

void planBatchMatMul(Planner& planner) {
  const OpCall& call = planner.call;
  const auto batchesOf = [](const TensorSpec& x) { return shapes::axesOf(x.shape, 0, x.rank() - 2); };
  const std::array batches{batchesOf(call.input(0)), batchesOf(call.input(kWeights)), batchesOf(call.output())};
  const bool adjoint = call.attributes.flag("adj_x");
  const Integer rows = call.output().dim(-2);
  const Integer depth = call.input(0).dim(adjoint ? -2 : -1);
  Product product{.name = "matrix product",
                  .rows = rows,
                  .columns = call.output().dim(-1),
                  .depth = depth,
                  .rowStride = adjoint ? 1 : depth,
                  .depthStride = adjoint ? rows : 1,
                  .matrices = elementCount(batches[1]),
                  .innerFirst = !call.attributes.flag("adj_y"),
                  .layers = broadcastAxes(batches[2], batches)};
  for (Axis& axis : product.layers) {
    axis.strides[0] *= rows * depth;
    axis.strides[2] *= rows * product.columns;
  }
  addProduct(planner, std::move(product));
}

}  // namespace passlens::runtime::vulkan
