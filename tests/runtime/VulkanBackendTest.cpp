// Every shader against the reference kernel, on seeded random calls, under the validation layer.
#include <QScopedValueRollback>
#include <QTemporaryDir>
#include <QTest>
#include <future>

#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/Evaluate.h"
#include "runtime/agreement/Tolerance.h"
#include "runtime/backends/vulkan/Devices.h"
#include "runtime/backends/vulkan/Footprint.h"
#include "runtime/backends/vulkan/VulkanBackend.h"
#include "runtime/backends/vulkan/device/DriverFunctions.h"
#include "runtime/backends/vulkan/device/PipelineFile.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"
#include "tests/support/Vulkan.h"

using namespace passlens;
using namespace passlens::runtime;
using namespace passlens::test::calls;

namespace {

using Kind = OpKind;

constexpr vulkan::Traits kLargeGpu{.groupSize = 256, .computeUnits = 132, .sharedBytes = 32768};

OpCall globalPool(Dice& dice) {
  const TensorRef input = dice.data(dice.type(), {dice.between(1, 2), dice.between(1, 30), 7, dice.channels()});
  return callOf(Kind::AvgPool2D, {input}, like(input),
                {{"padding", Symbol{"VALID"}},
                 {"stride_h", Integer{1}},
                 {"stride_w", Integer{1}},
                 {"filter_height", input.dim(1)},
                 {"filter_width", input.dim(2)}},
                dice.activation());
}

OpCall mediaPipePool(Dice& dice) {
  const Integer window = dice.between(2, 3);
  const Bytes options = Dice::integers({dice.between(1, 2), 2, 2, window, window, 0, 0, 0, 0, 0}).toTensor().data;
  const TensorRef image = dice.data(Float32, {2, dice.between(3, 6), dice.between(3, 6), dice.channels()});
  OpCall call = callOf(Kind::MaxPoolingWithArgmax2D, {image}, like(image), {{"custom_options", options}});
  call.outputs.push_back(like(image));
  if (dice.oneIn(2)) return call;
  const std::vector<Tensor> pooled = evaluate(call, *makeBackend(test::kReference));
  return callOf(Kind::MaxUnpooling2D, {TensorRef::constantOf(pooled[0]), TensorRef::constantOf(pooled[1])}, like(image),
                {{"custom_options", options}});
}

OpCall otherFunction(Dice& dice) {
  const Shape shape = dice.shape(1);
  const auto floats = [&](const Shape& extents) { return spreadFloats(dice, extents, 2, true); };
  switch (dice.between(0, 6)) {
    case 0:
      return callOf(
          dice.among({Kind::Ceil, Kind::ELU, Kind::Floor, Kind::Log, Kind::Round, Kind::Sign, Kind::Sin, Kind::Cos}),
          {floats(shape)}, dice.result(Float32));
    case 1:
      return callOf(
          dice.among({Kind::Equal, Kind::NotEqual, Kind::Less, Kind::LessEqual, Kind::Greater, Kind::GreaterEqual}),
          {floats(shape), floats({shape.back()})}, dice.result(Bool));
    case 2: {
      const TensorRef choice = dice.data(dice.type(), shape);
      return callOf(Kind::SelectV2, {dice.data(Bool, {shape.back()}), choice, dice.data(choice.type, {})},
                    like(choice));
    }
    case 3:
      return callOf(dice.among({Kind::Add, Kind::Sub, Kind::Mul, Kind::Maximum, Kind::Minimum, Kind::FloorDiv}),
                    {Dice::integers({INT32_MIN, -8, -7, 0, 7, 9}), Dice::integers({dice.between(1, 9)})},
                    dice.result(Int32));
    case 4:
      return callOf(Kind::Cast, {dice.data(Int32, shape)}, dice.result(Float32));
    case 5:
      return callOf(Kind::BiasAdd, {floats(shape), floats({shape.back(), 1})}, dice.result(Float32));
    default: {
      const Tensor exponent = makeTensor(Float32, {}, std::vector{dice.among({0.0F, 0.5F, 2.0F, 3.0F, -1.0F})});
      return callOf(Kind::Pow, {floats(shape), TensorRef::constantOf(exponent)}, dice.result(Float32));
    }
  }
}

/// Over any axes, not only neighbouring ones.
OpCall scatteredReduction(Dice& dice) {
  const TensorRef input = dice.data(dice.type(), {dice.between(1, 3), dice.channels(), dice.between(1, 5), 3});
  if (dice.oneIn(3)) return callOf(Kind::ArgMin, {input, Dice::integers({1})}, dice.result(Int64));
  const bool multiplies = input.type == Float32 && dice.oneIn(3);
  return callOf(multiplies ? Kind::ReduceProd : dice.among({Kind::ReduceMax, Kind::ReduceMin, Kind::Mean}),
                {input, Dice::integers({dice.between(0, 1), 3})}, like(input));
}

OpCall rowFunction(Dice& dice) {
  const Shape shape{dice.between(1, 2), dice.between(1, 6), 3, dice.oneIn(4) ? 1001 : dice.channels()};
  const TensorRef input = dice.data(Float32, shape);
  const auto perChannel = [&] { return dice.data(Float32, {dice.oneIn(3) ? 1 : shape[3]}, true); };
  switch (dice.between(0, 5)) {
    case 0:
      return callOf(dice.among({Kind::LogSoftmax, Kind::L2Normalization}), {input}, like(input));
    case 1:
      return callOf(Kind::RMSNorm, {input, perChannel()}, like(input), {{"epsilon", 1e-5F}});
    case 2:
      return callOf(Kind::InstanceNorm, {input, perChannel(), perChannel()}, like(input), {{"epsilon", 1e-3F}},
                    dice.activation());
    case 3:
      return callOf(Kind::LocalResponseNormalization, {input}, like(input),
                    {{"radius", dice.between(0, 5)}, {"bias", 2.0F}, {"alpha", 0.3F}, {"beta", 0.75F}});
    default: {
      const TensorRef bytes = dice.data(dice.among({Int8, UInt8}), shape);
      return callOf(Kind::Softmax, {bytes}, like(bytes), {{"beta", dice.among({0.01F, 1.0F, 8.0F})}});
    }
  }
}

OpCall rescalingJoin(Dice& dice) {
  const ElementType type = dice.among({Int8, UInt8});
  const Shape shape{2, dice.between(3, 6), dice.channels()};
  return callOf(Kind::Concatenation, {dice.data(type, shape), dice.data(type, shape)}, dice.result(type),
                {{"axis", dice.between(0, 2)}});
}

OpCall otherMovement(Dice& dice) {
  const Shape shape{2, dice.between(3, 6), dice.between(3, 5), 4 * dice.between(1, 5)};
  const TensorRef input = dice.data(dice.among({Float32, Int8, Int16, Int64}), shape);
  switch (dice.between(0, 8)) {
    case 0:
      return callOf(Kind::MirrorPad, {input, Dice::integers({0, 0, 2, 1, 0, 2, dice.between(0, 1), 0}, {4, 2})},
                    like(input), {{"mode", Symbol{dice.among({"REFLECT", "SYMMETRIC"})}}});
    case 1:
      return callOf(Kind::DepthToSpace, {input}, like(input), {{"block_size", Integer{2}}});
    case 2: {
      OpCall call = callOf(Kind::Split, {Dice::integers({3}), input}, like(input), {{"num_splits", Integer{2}}});
      call.outputs.push_back(like(input));
      return call;
    }
    case 3:
      return rescalingJoin(dice);
    case 4: {
      const TensorRef deep = dice.data(input.type, Shape(8, 2));
      return callOf(Kind::Transpose, {deep, Dice::integers({7, 6, 5, 4, 3, 2, 1, 0})}, like(deep));
    }
    case 5:
      return callOf(Kind::SpaceToBatchND,
                    {input, Dice::integers({2, 3}), Dice::integers({1, 1 - shape[1] % 2, 2, 7 - shape[2]}, {2, 2})},
                    like(input));
    case 6:
      return callOf(Kind::BatchToSpaceND, {input, Dice::integers({2, 1}), Dice::integers({1, 2, 0, 1}, {2, 2})},
                    like(input));
    case 7:
      return callOf(Kind::GatherND, {input, dice.data(dice.among({Int32, Int64}), {5, dice.between(1, 4)})},
                    like(input));
    default:
      return callOf(Kind::Gather, {input, dice.data(dice.among({Int32, Int64}), {2, 5})}, like(input),
                    {{"axis", dice.between(1, 3)}, {"batch_dims", dice.between(0, 1)}});
  }
}

/// Any bits at all, so with the ends of every range.
TensorRef anyBits(Dice& dice, ElementType type, const Shape& shape) {
  std::vector<std::uint8_t> bytes(*byteSize(type, elementCount(shape)));
  for (std::uint8_t& byte : bytes) byte = dice.between(0, type == Bool ? 1 : 255);
  return TensorRef::constantOf({{type, shape}, Bytes::copyOf(bytes)});
}

/// A call on int8 tensors, with int16 in their place. Weights keep their 8 bits.
OpCall int16Call(Dice& dice) {
  Draw* const draw = dice.among({convolution, depthwiseConvolution, transposedConvolution, fullyConnected, batchMatMul,
                                 pool, globalPool, binary, binary, unary, conversion, reduction});
  OpCall call = draw(dice);
  const auto holdsInt8 = [](const TensorRef& tensor) { return tensor.type == Int8; };
  while (!holdsInt8(call.output()) && (call.kind != Kind::Dequantize || !holdsInt8(call.input(0)))) call = draw(dice);
  const bool hasWeights = call.inputs.size() > 2;
  for (std::vector<TensorRef>* tensors : {&call.inputs, &call.outputs}) {
    for (TensorRef& tensor : *tensors) {
      if (bytesOf(tensor.type) != 1 || (hasWeights && &tensor == &call.inputs[1])) continue;
      const Quantization finer{{tensor.scale() / 256}, {0}};
      tensor = tensors == &call.inputs ? anyBits(dice, Int16, tensor.shape) : TensorRef{{Int16}, true};
      tensor.quantization = std::make_shared<Quantization>(finer);
    }
  }
  if (TensorRef& bias = call.inputs.back(); hasWeights && bias && !dice.oneIn(4)) {
    std::vector<Integer> values = bias.integers();
    for (Integer& value : values) value *= 256;
    bias = TensorRef::constantOf(makeTensor(Int64, bias.shape, values));
  }
  return call;
}

TensorRef shorts(Dice& dice, const Shape& shape, float scale) {
  TensorRef tensor = anyBits(dice, Int16, shape);
  tensor.quantization = std::make_shared<Quantization>(Quantization{{scale}, {0}});
  return tensor;
}

OpCall otherInt16Call(Dice& dice) {
  const TensorRef input = shorts(dice, {3, dice.oneIn(3) ? 1001 : dice.channels()}, dice.scale(2e-4F));
  if (dice.oneIn(2)) return callOf(Kind::Softmax, {input}, like(input), {{"beta", dice.among({0.1F, 1.0F})}});
  const TensorRef other = shorts(dice, {input.dim(1)}, dice.scale(2e-4F));
  if (dice.oneIn(4)) return callOf(Kind::SelectV2, {dice.data(Bool, {3, 1}), input, other}, like(input));
  return callOf(dice.among({Kind::Div, Kind::SquaredDifference}), {input, other}, like(shorts(dice, {}, 2e-3F)));
}

/// Weights of 4 or 8 bits with scales for blocks or for rows, in a product or in a table.
OpCall compactWeights(Dice& dice) {
  const Integer rows = dice.between(2, 40);
  const Integer block = dice.among({2, 16, 32});
  const Integer blocks = dice.between(1, 5);
  TensorRef weights = anyBits(dice, dice.among({Int4, Int4, Int8}), {rows, blocks * block});
  Quantization quantization;
  if (dice.oneIn(3)) {
    for (Integer row = 0; row < rows; ++row) quantization.scales.push_back(dice.scale(0.01F));
    quantization.zeroPoints.resize(rows);
  } else {
    quantization.blocks.emplace();
    BlockScales scales{dice.data(Float16, {rows, blocks}).toTensor(), {}, static_cast<int>(block)};
    if (dice.oneIn(3)) scales.zeroPoints = anyBits(dice, Int8, {rows, blocks}).toTensor();
    weights.blocks = std::make_shared<BlockScales>(scales);
  }
  weights.quantization = std::make_shared<Quantization>(quantization);
  if (dice.oneIn(3))
    return callOf(Kind::EmbeddingLookup, {Dice::integers({rows - 1, 0, 1}), weights}, dice.result(Float32));
  const ElementType type = weights.blocks || dice.oneIn(2) ? Float32 : Int8;
  return callOf(Kind::FullyConnected,
                {dice.data(type, {dice.between(1, 9), weights.dim(1)}), weights, dice.bias(type, rows)},
                dice.result(type));
}

OpCall anyCast(Dice& dice) {
  const auto type = [&] {
    return dice.among({Float32, Float32, Float16, Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64});
  };
  return callOf(Kind::Cast,
                {anyBits(dice, dice.oneIn(8) ? dice.among({BFloat16, Int4}) : type(), {dice.between(900, 903)})},
                {{type()}, true});
}

OpCall sliceUpdate(Dice& dice) {
  const TensorRef whole =
      dice.data(dice.among({Float32, Int8, Int16}), {dice.between(1, 3), dice.between(2, 9), dice.among({3, 8, 16})});
  Shape window = whole.shape;
  for (Integer& extent : window) extent = dice.oneIn(2) ? extent : dice.between(1, extent);
  const std::vector starts{dice.between(-1, 2), dice.between(-1, 9), dice.between(-1, 9)};
  const TensorRef where =
      dice.oneIn(2) ? Dice::integers(starts) : TensorRef::constantOf(makeTensor(Int64, {3}, starts));
  return callOf(Kind::DynamicUpdateSlice, {whole, dice.data(whole.type, window), where}, like(whole));
}

/// Lines that a large GPU folds in stages.
OpCall longLines(Dice& dice) {
  const Integer length = dice.between(17000, 20000);
  const TensorRef floats = spreadFloats(dice, {2, length}, 1, true);
  const TensorRef image = dice.data(dice.among({Float32, Int8}), {1, 70, 71, 5});
  const TensorRef gamma = dice.data(Float32, {5}, true);
  switch (dice.between(0, 6)) {
    case 0:
      return callOf(dice.among({Kind::Sum, Kind::ReduceMax}), {floats, Dice::integers({1})}, like(floats));
    case 1:
      return callOf(Kind::ArgMax, {floats, Dice::integers({1})}, dice.result(Int64));
    case 2:
      return callOf(dice.among({Kind::Softmax, Kind::L2Normalization}), {floats}, like(floats), {{"beta", 1.0F}});
    case 3:
      return callOf(Kind::Mean, {image, Dice::integers({1, 2})}, like(image));
    case 4:
      return callOf(Kind::InstanceNorm, {dice.data(Float32, image.shape), gamma, gamma}, like(floats),
                    {{"epsilon", 1e-3F}});
    case 5: {
      const TensorRef input = shorts(dice, {2, length}, 1e-3F);
      return callOf(Kind::Softmax, {input}, like(input), {{"beta", 1.0F}});
    }
    default:
      return callOf(Kind::Conv2D, {dice.data(Float32, image.shape), dice.weights(Int8, {3, 1, 1, 5}, 0)}, like(floats),
                    {{"stride_h", Integer{1}}, {"stride_w", Integer{1}}});
  }
}

OpCall pointwise(Dice& dice, const Shape& image, Integer channels) {
  return callOf(Kind::Conv2D, {dice.data(Float32, image), dice.data(Float32, {channels, 1, 1, image[3]}, true)},
                dice.result(Float32), {{"stride_h", Integer{1}}, {"stride_w", Integer{1}}});
}

std::optional<std::string> findFault(const OpCall& call, Backend& backend, const Tolerance& tolerance = {}) try {
  const std::vector<Tensor> wanted = evaluate(call, *makeBackend(test::kReference));
  const std::vector<Tensor> found = evaluate(call, backend);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (const auto mismatch = findMismatch(found[i], wanted[i], tolerance)) return mismatch;
  }
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

/// What goes wrong in a small call while a mock stands in for one of the driver's functions.
template <class Function>
std::string faultWith(Function& function, std::type_identity_t<Function> mock) {
  const QScopedValueRollback replacement(function, mock);
  Dice dice(0);
  return findFault(pointwise(dice, {1, 4, 4, 8}, 8), *makeBackend(test::kVulkan)).value_or("");
}

/// The calls take turns with the tiles of this device, of the weakest that Vulkan allows and of a large GPU. Most must
/// be accepted, or the comparison would prove nothing. PASSLENS_TEST_EFFORT multiplies their number.
void compareWithReference(Draw* draw, int calls) {
  const std::array backends{vulkan::makeVulkanBackend({}), vulkan::makeVulkanBackend({}, vulkan::Traits{}),
                            vulkan::makeVulkanBackend({}, kLargeGpu)};
  calls *= std::max(1, qEnvironmentVariableIntValue("PASSLENS_TEST_EFFORT"));
  int taken = 0;
  for (int seed = 0; seed < calls; ++seed) {
    Dice dice(seed);
    const OpCall call = draw(dice);
    Backend& backend = *backends[seed % backends.size()];
    if (backend.decline(call)) continue;
    ++taken;
    if (const std::optional<std::string> fault = findFault(call, backend))
      QFAIL(fmt::format("seed {}, {}, {}: {}", seed, callText(call), backend.report(call).geometry, *fault).c_str());
  }
  QVERIFY2(taken >= 0.6 * calls, fmt::format("only {} calls were taken", taken).c_str());
}

}  // namespace

class VulkanBackendTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) QSKIP(reason->c_str());
  }
  void cleanup() { VERIFY_EMPTY(test::validationText()); }

  void convolutions() { compareWithReference(convolution, 24); }
  void depthwiseConvolutions() { compareWithReference(depthwiseConvolution, 18); }
  void transposedConvolutions() { compareWithReference(transposedConvolution, 12); }
  void fullyConnectedProducts() { compareWithReference(fullyConnected, 12); }
  void batchProducts() { compareWithReference(batchMatMul, 12); }
  void pools() { compareWithReference(pool, 18); }
  void globalPools() { compareWithReference(globalPool, 9); }
  void mediaPipePools() { compareWithReference(mediaPipePool, 9); }
  void resizes() { compareWithReference(resize, 18); }
  void binaryFunctions() { compareWithReference(binary, 60); }
  void unaryFunctions() { compareWithReference(unary, 80); }
  void otherFunctions() { compareWithReference(otherFunction, 60); }
  void conversions() { compareWithReference(conversion, 60); }
  void reductions() { compareWithReference(reduction, 36); }
  void scatteredReductions() { compareWithReference(scatteredReduction, 18); }
  void softmaxes() { compareWithReference(softmax, 9); }
  void rowFunctions() { compareWithReference(rowFunction, 24); }
  void movements() { compareWithReference(movement, 60); }
  void otherMovements() { compareWithReference(otherMovement, 54); }
  void rescalingJoins() { compareWithReference(rescalingJoin, 6); }

  void int16Calls() { compareWithReference(int16Call, 90); }
  void otherInt16Calls() { compareWithReference(otherInt16Call, 18); }
  void compactWeightCalls() { compareWithReference(compactWeights, 24); }
  void casts() { compareWithReference(anyCast, 90); }
  void sliceUpdates() { compareWithReference(sliceUpdate, 24); }

  void longLinesAreFoldedInStages() {
    const std::unique_ptr<Backend> backend = vulkan::makeVulkanBackend({}, kLargeGpu);
    for (int seed = 0; seed < 18; ++seed) {
      Dice dice(seed);
      const OpCall call = longLines(dice);
      if (call.kind == Kind::Conv2D && !call.input(1).constant) continue;
      VERIFY_CONTAINS(backend->report(call).geometry, " + ");
      VERIFY_EMPTY(findFault(call, *backend).value_or(""));
    }
  }

  void int16SumsKeepAllTheirBits() {
    TensorRef factor = TensorRef::constantOf(makeTensor(Int16, {1, 4096}, std::vector<std::int16_t>(4096, INT16_MIN)));
    factor.quantization = std::make_shared<Quantization>(Quantization{{1}, {0}});
    TensorRef result = like(factor);
    result.quantization = std::make_shared<Quantization>(Quantization{{0x1p29F}, {0}});
    const OpCall call = callOf(Kind::BatchMatMul, {factor, factor}, result, {{"adj_y", true}});
    QCOMPARE(evaluate(call, *makeBackend(test::kVulkan))[0].as<std::int16_t>()[0], 8192);
  }

  void divisionRoundsAsOnTheHost() {
    Dice dice(0);
    std::vector<float> products, factors;
    for (int i = 0; i < 20000; ++i) {
      factors.push_back(static_cast<float>(dice.between(1, 4000)));
      products.push_back(factors.back() * static_cast<float>(dice.between(-4000, 4000)));
    }
    const auto floats = [](const std::vector<float>& values) {
      return TensorRef::constantOf(makeTensor(Float32, {20000}, values));
    };
    for (const std::vector<TensorRef>& inputs : {std::vector{floats(products), floats(factors)},
                                                 {anyBits(dice, Float32, {20000}), anyBits(dice, Float32, {20000})}}) {
      const OpCall call = callOf(Kind::Div, inputs, dice.result(Float32));
      VERIFY_EMPTY(findFault(call, *makeBackend(test::kVulkan), {.relative = 0, .absolute = 0}).value_or(""));
    }
  }

  void sinesOfAnySizeAreAccurate() {
    Dice dice(0);
    for (const Kind kind : {Kind::Sin, Kind::Cos}) {
      const OpCall call = callOf(kind, {anyBits(dice, Float32, {20000})}, dice.result(Float32));
      VERIFY_EMPTY(findFault(call, *makeBackend(test::kVulkan), {.relative = 0, .absolute = 3e-7}).value_or(""));
    }
  }

  void aLargeTableIsBoundInPieces() {
    Dice dice(0);
    const std::unique_ptr<Backend> backend = vulkan::makeVulkanBackend({}, vulkan::Traits{.operandBytes = 2000});
    for (const TensorRef& table : {dice.data(Float32, {300, 7}), dice.weights(Int8, {300, 7}, 0)}) {
      const OpCall call =
          callOf(Kind::EmbeddingLookup, {Dice::integers({299, 0, 63, 64, 255, 256}), table}, dice.result(Float32));
      VERIFY_CONTAINS(backend->report(call).geometry, " + ");
      VERIFY_EMPTY(findFault(call, *backend).value_or(""));
    }
  }

  void footprintsMeetWhereverTheyShareAByte() {
    Dice dice(0);
    int apart = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      const Integer period = dice.between(1, 9);
      const auto draw = [&] {
        return vulkan::Footprint{dice.between(0, 20), dice.between(21, 40), period, dice.between(1, period)};
      };
      const vulkan::Footprint a = draw(), b = draw();
      const auto holds = [](const vulkan::Footprint& f, Integer i) {
        return i >= f.first && i < f.end && (i - f.first) % f.period < f.width;
      };
      if (a.meets(b)) continue;
      ++apart;
      for (Integer i = 0; i < 40; ++i) QVERIFY(!holds(a, i) || !holds(b, i));
    }
    QVERIFY(apart > 100);
  }

  void thePartsOfAConcatenationNeedNoBarrier() {
    static const PFN_vkCmdPipelineBarrier kReal = vulkan::driverFunctions().cmdPipelineBarrier;
    static int barriers = 0;
    const QScopedValueRollback<PFN_vkCmdPipelineBarrier> counting(vulkan::driverFunctions().cmdPipelineBarrier,
                                                                  [](auto... arguments) {
                                                                    ++barriers;
                                                                    kReal(arguments...);
                                                                  });
    std::vector<int> counts;
    for (const std::size_t parts : {1, 5}) {
      Dice dice(0);
      const TensorRef part = dice.data(Int8, {4, 3}, true);
      barriers = 0;
      const OpCall call = callOf(Kind::Concatenation, std::vector(parts, part), like(part), {{"axis", Integer{1}}});
      VERIFY_EMPTY(findFault(call, *makeBackend(test::kVulkan)).value_or(""));
      counts.push_back(barriers);
    }
    QCOMPARE(counts[1], counts[0]);
  }

  void muchWorkIsCutIntoSubmissionsAndCanBeStopped() {
    static const PFN_vkQueueSubmit kReal = vulkan::driverFunctions().queueSubmit;
    static int submissions = 0, stopAt = 0;
    static std::stop_source stop;
    const QScopedValueRollback<PFN_vkQueueSubmit> counting(vulkan::driverFunctions().queueSubmit,
                                                           [](auto... arguments) {
                                                             if (++submissions == stopAt) stop.request_stop();
                                                             return kReal(arguments...);
                                                           });
    Dice dice(0);
    const OpCall call = pointwise(dice, {1, 40, 40, 16}, 16);
    const std::unique_ptr<Backend> backend = vulkan::makeVulkanBackend({}, vulkan::Traits{.workPerUnit = 1 << 17});
    VERIFY_EMPTY(findFault(call, *backend).value_or(""));
    QVERIFY(submissions > 8);
    stopAt = submissions + 4;
    QVERIFY_THROWS_EXCEPTION(Cancelled, evaluate(call, *backend, stop.get_token()));
    QCOMPARE(submissions, stopAt);
  }

  void onlyAnIntactPipelineFileOfThisDriverIsRead() {
    const QTemporaryDir folder;
    const QByteArray before = qgetenv("XDG_CACHE_HOME");
    qputenv("XDG_CACHE_HOME", folder.path().toUtf8());
    const vulkan::PipelineFile own("one driver"), other("another");
    qputenv("XDG_CACHE_HOME", before);
    QCOMPARE(own.load(), "");
    own.save("compiled code");
    QCOMPARE(own.load(), "compiled code");
    std::filesystem::copy_file(own.path(), other.path());
    QCOMPARE(other.load(), "");
    for (std::uintmax_t size = std::filesystem::file_size(own.path()); size-- > 0;) {
      std::filesystem::resize_file(own.path(), size);
      QCOMPARE(own.load(), "");
    }
    std::filesystem::remove_all(own.path().parent_path());
    writeFile(own.path().parent_path(), "a file in the folder's place");
    own.save("compiled code");
    QCOMPARE(own.load(), "");
  }

  void smallLayersAreSplitToFillALargeGpu() {
    const std::unique_ptr<Backend> backend = vulkan::makeVulkanBackend({}, kLargeGpu);
    Dice dice(0);
    const OpCall late = pointwise(dice, {1, 7, 7, 960}, 160);
    const OpCall early = pointwise(dice, {1, 56, 56, 64}, 256);
    VERIFY_CONTAINS(backend->report(late).geometry, "split");
    QVERIFY(backend->report(early).geometry.find("split") == std::string::npos);
    for (const OpCall* call : {&late, &early}) VERIFY_EMPTY(findFault(*call, *backend).value_or(""));
  }

  void aLongDispatchIsLaunchedInPieces() {
    Dice dice(0);
    const TensorRef input = dice.data(Int8, {128 * 65536 + 1});
    const OpCall call = callOf(Kind::Reshape, {input, Dice::integers({1, input.count()})}, like(input));
    VERIFY_EMPTY(findFault(call, *vulkan::makeVulkanBackend({}, vulkan::Traits{})).value_or(""));
  }

  void float16IsCloseAndHalvesTheWeights() {
    const std::unique_ptr<Backend> backend = makeBackend(test::kVulkan, {.float16 = true});
    Dice dice(0);
    for (const OpCall& call : {pointwise(dice, {1, 9, 9, 64}, 48), pointwise(dice, {1, 1, 2, 700}, 5)}) {
      VERIFY_EMPTY(findFault(call, *backend, {.relative = 4e-3}).value_or(""));
      QVERIFY(findFault(call, *backend, {.relative = 1e-5}));
      const std::vector<PackedOperand> packed = backend->pack(call);
      QCOMPARE(packed.at(0).data.size(), call.input(1).bytes.size() / 2);
      QCOMPARE(packed[0].replaces, std::vector{1});
      QCOMPARE(backend->report(call).packedBytes, packed[0].data.size());
    }
  }

  void aReportShowsTheWholeShader() {
    Dice dice(0);
    const KernelReport report = makeBackend(test::kVulkan)->report(pointwise(dice, {1, 4, 4, 8}, 8));
    QCOMPARE(report.kernel, "convolution 1x1, shader product_f32");
    for (const char* part : {"tileRows = ", "void main()", "struct Arguments"}) VERIFY_CONTAINS(report.source, part);
  }

  void aDeclinedCallHasAReason() {
    Dice dice(0);
    const std::unique_ptr<Backend> backend = vulkan::makeVulkanBackend({}, vulkan::Traits{.operandBytes = 1000});
    const auto reasonFor = [&](Kind kind, const TensorRef& input) {
      return backend->decline(callOf(kind, {input}, like(input))).value_or("");
    };
    QCOMPARE(reasonFor(Kind::FakeQuant, dice.data(Float32, {4})), "no shader computes FakeQuant");
    QCOMPARE(reasonFor(Kind::Neg, dice.data(Int64, {4})), "no shader takes Neg(i64) -> i64");
    QVERIFY(reasonFor(Kind::Neg, dice.data(Float32, {400})).starts_with("it needs 1.6 kB in one piece"));
  }

  void anIndexOutOfRangeIsAnError() {
    Dice dice(0);
    for (const Integer index : {-1, 3}) {
      const OpCall call =
          callOf(Kind::Gather, {dice.data(Float32, {3, 4}), Dice::integers({0, index})}, dice.result(Float32));
      QVERIFY_THROWS_EXCEPTION(InvalidInput, evaluate(call, *makeBackend(test::kVulkan)));
    }
  }

  void aFailedAllocationIsAnError() {
    QVERIFY_THROWS_EXCEPTION(Unsupported, makeBackend(test::kVulkan)->transferSeconds(std::uint64_t{1} << 50));
    VERIFY_CONTAINS(
        faultWith(vulkan::driverFunctions().allocateMemory, [](auto...) { return VK_ERROR_OUT_OF_DEVICE_MEMORY; }),
        "ran out of memory while allocating");
  }

  void aLostDeviceIsAnErrorAndIsReplaced() {
    VERIFY_CONTAINS(faultWith(vulkan::driverFunctions().queueSubmit, [](auto...) { return VK_ERROR_DEVICE_LOST; }),
                    "the Vulkan device was lost");
    VERIFY_EMPTY(faultWith(vulkan::driverFunctions().queueSubmit, vulkan::driverFunctions().queueSubmit));
  }

  void theLayerWouldNoticeAMissingBarrier() {
    faultWith(vulkan::driverFunctions().cmdPipelineBarrier, [](auto...) {});
    VERIFY_CONTAINS(test::validationText(), "SYNC-HAZARD");
  }

  void devicesAreChosenByPositionOrName() {
    const std::vector<DeviceInfo> devices = vulkan::listDevices();
    QCOMPARE(vulkan::chosenDevice(std::to_string(devices.size() - 1)).name, devices.back().name);
    QCOMPARE(vulkan::chosenDevice(QString::fromStdString(devices[0].name).toUpper().toStdString()).name,
             devices[0].name);
    QCOMPARE(devices[0].software, devices[0].type == "software");
    for (const std::string& choice : {std::to_string(devices.size()), std::string("abacus")})
      QVERIFY_THROWS_EXCEPTION(Unsupported, makeBackend(test::kVulkan, {.gpu = choice}));
  }

  void transfersAreTimed() { QVERIFY(makeBackend(test::kVulkan)->transferSeconds(1000) > 0); }

  void threadsShareTheDevice() {
    std::vector<std::future<std::optional<std::string>>> faults(8);
    for (int seed = 0; seed < std::ssize(faults); ++seed) {
      faults[seed] = std::async(std::launch::async, [seed] {
        Dice dice(seed);
        return findFault(pointwise(dice, {1, 4, 4, 8}, 8), *makeBackend(test::kVulkan));
      });
    }
    for (auto& fault : faults) VERIFY_EMPTY(fault.get().value_or(""));
  }
};

QTEST_APPLESS_MAIN(VulkanBackendTest)
#include "VulkanBackendTest.moc"
