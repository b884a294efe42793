// Every tuned kernel against the reference kernel, on seeded random calls, in each instruction set of this machine.
#include <QTest>
#include <cmath>
#include <numeric>
#include <random>

#include "core/ops/OperatorTable.h"
#include "core/ops/Options.h"
#include "core/support/Error.h"
#include "runtime/Comparison.h"
#include "runtime/Evaluate.h"
#include "runtime/RandomTensor.h"
#include "runtime/cpu/CpuBackend.h"
#include "runtime/cpu/InstructionSets.h"
#include "runtime/cpu/ThreadPool.h"

using namespace passlens;
using namespace passlens::runtime;
using enum ElementType;

namespace {

using Integer = std::int64_t;

/// Draws the parts of one random call.
class Dice {
public:
  explicit Dice(unsigned seed) : random_(seed) {}

  Integer between(Integer least, Integer most) { return least + static_cast<Integer>(random_() % (most - least + 1)); }
  bool oneIn(int cases) { return between(1, cases) == 1; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// On and around the widths of vectors and panels.
  Integer channels() { return oneIn(2) ? between(1, 20) : among({8, 16, 24, 31, 32, 33, 48, 64, 65, 80, 131}); }
  ElementType type() { return among({Float32, Int8, UInt8}); }

  Shape shape(Integer leastRank = 0) {
    Shape shape(between(leastRank, 4));
    for (Integer& extent : shape) extent = oneIn(60) ? 0 : between(1, 7);
    if (!shape.empty()) shape[oneIn(3) ? between(0, std::ssize(shape) - 1) : shape.size() - 1] = channels();
    if (!shape.empty() && oneIn(8)) shape[0] *= 9;
    return shape;
  }

  /// Near `typical`, but now and then a power of two, where roundings tie, or far off.
  float scale(float typical) {
    if (oneIn(6)) return std::exp2(std::round(std::log2(typical)));
    return typical * std::exp2(static_cast<float>(between(-1000, 1000)) / (oneIn(10) ? 70 : 900));
  }

  /// A spec without a shape, which is quantised if its type is of 8 bits.
  TensorRef result(ElementType type, float typicalScale = 0.02F) {
    TensorRef tensor{{type}, true};
    if (type != Int8 && type != UInt8) return tensor;
    const IntegerRange range = rangeOf(type);
    const Integer zeroPoint = oneIn(4) ? range.min : between(range.min, range.max);
    tensor.quantization = std::make_shared<Quantization>(Quantization{{scale(typicalScale)}, {zeroPoint}});
    return tensor;
  }

  TensorRef data(ElementType type, Shape shape, bool constant = false) {
    TensorSpec spec = result(type);
    spec.shape = std::move(shape);
    TensorRef tensor = TensorRef::constantOf(randomTensor(spec, random_()));
    tensor.constant = constant || oneIn(20);
    return tensor;
  }

  TensorRef weights(ElementType type, const Shape& shape, int channelAxis) {
    TensorRef tensor = data(type, shape, !oneIn(6));
    if (type != Int8) return tensor;
    Quantization quantization{.axis = channelAxis};
    for (Integer i = oneIn(4) ? 1 : shape[channelAxis]; i > 0; --i) quantization.scales.push_back(scale(0.01F));
    quantization.zeroPoints.resize(quantization.scales.size());
    tensor.quantization = std::make_shared<Quantization>(quantization);
    return tensor;
  }

  TensorRef bias(ElementType type, Integer count) {
    if (oneIn(5)) return {};
    if (type == Float32) return data(type, {count}, !oneIn(10));
    std::vector<Integer> values(count);
    for (Integer& value : values) value = between(-9999, 9999) * (oneIn(30) ? 200'000 : 1);
    return integers(values);
  }

  static TensorRef integers(const std::vector<Integer>& values, const Shape& shape = {}) {
    const std::vector<std::int32_t> narrow(values.begin(), values.end());
    return TensorRef::constantOf(makeTensor(Int32, shape.empty() ? Shape{std::ssize(values)} : shape, narrow));
  }

  Activation activation() { return static_cast<Activation>(between(0, 3)); }

private:
  std::mt19937 random_;
};

OpCall callOf(OpKind kind, std::vector<TensorRef> inputs, TensorRef output, const std::vector<Attribute>& stated = {},
              Activation activation = Activation::None) {
  Attributes attributes = defaultAttributes(kind);
  for (const Attribute& attribute : stated) attributes = attributes.with(attribute.name, attribute.value);
  return {kind, attributes, activation, std::move(inputs), {std::move(output)}};
}

/// A result that is quantised as the input is.
TensorRef like(const TensorRef& input) { return {{input.type, {}, input.quantization}, true}; }

/// A result whose scale leaves most sums of `depth` products within its range.
TensorRef productResult(Dice& dice, const TensorRef& input, const TensorRef& weights, Integer depth) {
  return dice.result(input.type, input.scale() * weights.scale() * 150 * std::sqrt(depth + 1.0F));
}

struct SlidingWindow {
  Integer height, width;
  Shape image;
  std::vector<Attribute> attributes;
};

SlidingWindow slidingWindow(Dice& dice, Integer channels, bool dilates) {
  const Integer height = dice.among({1, 1, 2, 3, 3, 5, 7});
  const Integer width = dice.oneIn(4) ? dice.between(1, 7) : height;
  const auto step = [&](bool varies) { return varies && dice.oneIn(3) ? dice.between(2, 3) : 1; };
  const Integer down = step(dilates);
  const Integer across = step(dilates);
  const std::string padding = dice.among({"SAME", "SAME", "VALID", "EXPLICIT"});
  const Integer fits = padding == "SAME" ? 0 : 1;
  SlidingWindow window{height,
                       width,
                       {dice.oneIn(40) ? 0 : step(true), dice.between(1, 12) + fits * (height - 1) * down,
                        (dice.oneIn(4) ? 1 : dice.between(1, 20)) + fits * (width - 1) * across, channels},
                       {{"padding", Symbol{padding}}, {"stride_h", step(true)}, {"stride_w", step(true)}}};
  if (padding == "EXPLICIT") {
    window.attributes.push_back(
        {"pads", Shape{dice.between(0, 3), dice.between(0, 3), dice.between(0, 3), dice.between(0, 3)}});
  }
  window.attributes.push_back({dilates ? "dilation_h_factor" : "filter_height", dilates ? down : height});
  window.attributes.push_back({dilates ? "dilation_w_factor" : "filter_width", dilates ? across : width});
  return window;
}

/// Float weights, or now and then the int8 ones of a hybrid operator.
ElementType weightType(Dice& dice, ElementType input) { return input == Float32 && dice.oneIn(3) ? Int8 : input; }

OpCall convolution(Dice& dice) {
  const ElementType type = dice.type();
  const Integer groups = dice.oneIn(5) ? dice.between(2, 3) : 1;
  const Integer depth = dice.oneIn(5) ? dice.channels() : dice.between(1, 9);
  const Integer channels = groups * dice.channels();
  const SlidingWindow window = slidingWindow(dice, groups * depth, true);
  const TensorRef input = dice.data(type, window.image);
  const TensorRef filter = dice.weights(weightType(dice, type), {channels, window.height, window.width, depth}, 0);
  return callOf(OpKind::Conv2D, {input, filter, dice.bias(type, channels)},
                productResult(dice, input, filter, window.height * window.width * depth), window.attributes,
                dice.activation());
}

OpCall winogradConvolution(Dice& dice) {
  const Shape image{dice.between(1, 2), dice.between(20, 28), dice.between(20, 28), dice.between(32, 60)};
  const Integer channels = dice.between(32, 70);
  return callOf(
      OpKind::Conv2D,
      {dice.data(Float32, image), dice.data(Float32, {channels, 3, 3, image[3]}, true),
       dice.data(Float32, {channels}, true)},
      dice.result(Float32),
      {{"padding", Symbol{dice.among({"SAME", "VALID"})}}, {"stride_h", Integer{1}}, {"stride_w", Integer{1}}},
      dice.among({Activation::None, Activation::ReLU}));
}

OpCall depthwiseConvolution(Dice& dice) {
  const ElementType type = dice.type();
  const SlidingWindow window = slidingWindow(dice, dice.channels(), true);
  const Integer channels = window.image[3] * (dice.oneIn(5) ? dice.between(2, 4) : 1);
  const TensorRef input = dice.data(type, window.image);
  const TensorRef filter = dice.weights(weightType(dice, type), {1, window.height, window.width, channels}, 3);
  return callOf(OpKind::DepthwiseConv2D, {input, filter, dice.bias(type, channels)},
                productResult(dice, input, filter, window.height * window.width), window.attributes, dice.activation());
}

OpCall transposedConvolution(Dice& dice) {
  const ElementType type = dice.type();
  const Shape stride{dice.between(1, 3), dice.between(1, 3)};
  const TensorRef input =
      dice.data(type, {dice.between(1, 2), dice.between(1, 9), dice.between(1, 14), dice.between(1, 20)});
  const Shape filterShape{dice.channels(), stride[0] + dice.between(0, 1) * dice.between(0, 3),
                          stride[1] + dice.between(0, 1) * dice.between(0, 3), input.dim(3)};
  const TensorRef filter = dice.weights(weightType(dice, type), filterShape, 0);
  const bool same = dice.oneIn(2);
  if (type == Float32 && dice.oneIn(3)) {
    const Bytes options = Dice::integers({same ? 1 : 2, stride[1], stride[0]}).toTensor().data;
    return callOf(OpKind::Convolution2DTransposeBias, {input, filter, dice.data(type, {filterShape[0]}, true)},
                  dice.result(type), {{"custom_options", options}});
  }
  const auto extent = [&](int axis) {
    return (input.dim(axis) - 1) * stride[axis - 1] + (same ? 1 : filterShape[axis]) +
           dice.between(0, stride[axis - 1] - 1);
  };
  return callOf(OpKind::TransposeConv,
                {Dice::integers({input.dim(0), extent(1), extent(2), filterShape[0]}), filter, input,
                 dice.bias(type, filterShape[0])},
                productResult(dice, input, filter, input.dim(3)),
                {{"padding", Symbol{same ? "SAME" : "VALID"}}, {"stride_h", stride[0]}, {"stride_w", stride[1]}},
                dice.activation());
}

OpCall fullyConnected(Dice& dice) {
  const ElementType type = dice.type();
  const Integer depth = dice.oneIn(8) ? 700 : dice.channels();
  const Integer units = dice.oneIn(8) ? 300 : dice.channels();
  const TensorRef input = dice.data(type, {dice.among({1, 1, 1, 0, 2, 3, 7, 25, 110}), depth});
  const TensorRef weights = dice.weights(weightType(dice, type), {units, depth}, 0);
  return callOf(OpKind::FullyConnected, {input, weights, dice.bias(type, units)},
                productResult(dice, input, weights, depth), {{"asymmetric_quantize_inputs", dice.oneIn(2)}},
                dice.activation());
}

OpCall batchMatMul(Dice& dice) {
  const ElementType type = dice.among({Float32, Int8});
  const Shape batches{dice.between(1, 2), dice.between(1, 4)};
  const Integer depth = dice.channels();
  const auto operand = [&](bool depthComesFirst) {
    Shape shape{dice.oneIn(4) ? 1 : batches[0], dice.oneIn(4) ? 1 : batches[1], dice.channels(), depth};
    if (depthComesFirst) std::swap(shape[2], shape[3]);
    shape.erase(shape.begin(), shape.begin() + (dice.oneIn(3) ? dice.between(1, 2) : 0));
    return dice.data(type, shape, dice.oneIn(4));
  };
  const bool adjointLeft = dice.oneIn(3);
  const bool adjointRight = dice.oneIn(2);
  const TensorRef lhs = operand(adjointLeft);
  const TensorRef rhs = operand(!adjointRight);
  return callOf(OpKind::BatchMatMul, {lhs, rhs}, productResult(dice, lhs, rhs, depth),
                {{"adj_x", adjointLeft}, {"adj_y", adjointRight}});
}

OpCall lstm(Dice& dice) {
  const ElementType type = dice.among({Float32, Int8});
  const Integer batches = dice.between(1, 3);
  const Integer depth = dice.channels();
  const Integer cells = dice.between(1, 40);
  const bool timeMajor = dice.oneIn(2);
  Shape sequence{dice.between(1, 4), depth};
  sequence.insert(sequence.begin() + timeMajor, batches);
  const auto symmetric = [&](TensorRef tensor, float scale) {
    if (type == Int8) tensor.quantization = std::make_shared<Quantization>(Quantization{{scale}, {0}});
    return tensor;
  };

  std::vector<TensorRef> inputs(24);
  inputs[0] = dice.data(type, sequence);
  for (int gate = 0; gate < 4; ++gate) {
    inputs[1 + gate] = symmetric(dice.data(type, {cells, depth}, true), dice.scale(0.002F));
    inputs[5 + gate] = symmetric(dice.data(type, {cells, cells}, true), dice.scale(0.002F));
    while (!inputs[12 + gate]) inputs[12 + gate] = dice.bias(type, cells);
  }
  TensorRef& hidden = inputs[18] = dice.data(type, {batches, cells});
  TensorRef& cell = inputs[19] =
      symmetric(dice.data(type == Int8 ? Int16 : type, {batches, cells}), dice.among({0x1p-11F, 0x1p-15F}));
  hidden.constant = cell.constant = false;
  OpCall call = callOf(OpKind::UnidirectionalSequenceLSTM, inputs, like(hidden),
                       {{"fused_activation_function", Symbol{"TANH"}},
                        {"time_major", timeMajor},
                        {"cell_clip", dice.among({0.0F, 0.5F, 10.0F})}});
  call.intermediates.resize(5, like(hidden));
  return call;
}

OpCall pool(Dice& dice) {
  SlidingWindow window = slidingWindow(dice, dice.channels(), false);
  if (dice.oneIn(10)) window.attributes.push_back({"divisor", Symbol{"Static"}});
  const TensorRef input = dice.data(dice.type(), window.image);
  return callOf(dice.among({OpKind::AvgPool2D, OpKind::MaxPool2D}), {input}, like(input), window.attributes,
                dice.activation());
}

OpCall resize(Dice& dice) {
  const TensorRef input =
      dice.data(dice.type(), {dice.between(1, 2), dice.between(1, 9), dice.between(1, 9), dice.channels()});
  return callOf(dice.among({OpKind::ResizeBilinear, OpKind::ResizeBilinear, OpKind::ResizeNearestNeighbor}),
                {input, Dice::integers({dice.between(1, 30), dice.between(1, 30)})}, like(input),
                {{dice.among({"align_corners", "half_pixel_centers"}), !dice.oneIn(3)}});
}

OpCall binary(Dice& dice) {
  using enum OpKind;
  const ElementType type = dice.type();
  const OpKind kind = type != Float32 ? dice.among({Add, Add, Sub, Sub, Mul, Mul, Div, Maximum})
                                      : dice.among({Add, Sub, Mul, Div, Maximum, Minimum, SquaredDifference, PReLU});
  const passlens::Shape whole = dice.shape();
  const auto operand = [&] {
    auto shape = whole;
    if (dice.oneIn(3)) std::ranges::replace_if(shape, [&](Integer) { return dice.oneIn(2); }, 1);
    if (dice.oneIn(4)) shape.erase(shape.begin(), shape.begin() + dice.between(0, std::ssize(shape)));
    return dice.data(type, shape, dice.oneIn(4));
  };
  const bool clamps = kind == Add || kind == Sub || kind == Mul || kind == Div;
  return callOf(kind, {operand(), operand()}, dice.result(type, 0.04F), {},
                clamps ? dice.activation() : Activation::None);
}

/// Floats up to `reach` in size, in steps that put some on the ties of a rounding, and at times one that is not finite.
TensorRef spreadFloats(Dice& dice, const Shape& shape, Integer reach, bool finite) {
  std::vector<float> values(elementCount(shape));
  for (float& value : values) value = static_cast<float>(dice.between(-128 * reach, 128 * reach)) / 128;
  if (!finite && !values.empty() && dice.oneIn(3)) values.back() = dice.among({INFINITY, -INFINITY, NAN});
  TensorRef tensor = TensorRef::constantOf(makeTensor(Float32, shape, values));
  tensor.constant = false;
  return tensor;
}

OpCall unary(Dice& dice) {
  using enum OpKind;
  const OpKind kind = dice.among({Abs, Exp, GELU, GELU, HardSwish, LeakyReLU, Logistic, Neg, ReLU, ReLU0To1, ReLU6,
                                  ReLUN1To1, Rsqrt, Sqrt, Square, Tanh});
  const ElementType type = dice.oneIn(4) ? Int8 : Float32;
  const TensorRef input =
      type == Int8 ? dice.data(type, dice.shape()) : spreadFloats(dice, dice.shape(), dice.among({1, 8, 80}), false);
  OpCall call = callOf(kind, {input}, kind == HardSwish ? like(input) : dice.result(type));
  if (kind == GELU) call.attributes = call.attributes.with("approximate", dice.oneIn(2));
  if (kind == LeakyReLU) call.attributes = call.attributes.with("alpha", dice.among({0.2F, 1.5F}));
  return call;
}

OpCall conversion(Dice& dice) {
  const ElementType type = dice.among({Int8, UInt8});
  if (dice.oneIn(3)) return callOf(OpKind::Quantize, {spreadFloats(dice, dice.shape(), 4, false)}, dice.result(type));
  const TensorRef input = dice.data(type, dice.shape());
  if (dice.oneIn(3)) return callOf(OpKind::Quantize, {input}, dice.result(dice.among({Int8, UInt8})));
  return callOf(dice.among({OpKind::Dequantize, OpKind::Cast}), {input}, dice.result(Float32));
}

OpCall reduction(Dice& dice) {
  // Sums of these floats are exact in any order.
  const TensorRef input =
      dice.oneIn(2) ? spreadFloats(dice, dice.shape(1), 1, true) : dice.data(dice.among({Int8, UInt8}), dice.shape(1));
  if (input.count() > 0 && dice.oneIn(5)) {
    return callOf(OpKind::ArgMax, {input, Dice::integers({dice.between(-1, 0)})},
                  dice.result(dice.among({Int32, Int64})));
  }
  const Integer first = dice.between(0, input.rank() - 1);
  std::vector<Integer> axes(dice.between(1, input.rank() - first));
  std::iota(axes.begin(), axes.end(), first - (dice.oneIn(2) ? input.rank() : 0));
  const OpKind kind =
      input.type == Float32 && dice.oneIn(3) ? OpKind::ReduceMax : dice.among({OpKind::Mean, OpKind::Sum});
  return callOf(kind, {input, Dice::integers(axes)}, dice.result(input.type), {{"keep_dims", dice.oneIn(2)}});
}

OpCall softmax(Dice& dice) {
  return callOf(OpKind::Softmax, {spreadFloats(dice, dice.shape(1), dice.among({1, 200}), true)}, dice.result(Float32),
                {{"beta", dice.among({1.0F, 0.3F})}});
}

OpCall movement(Dice& dice) {
  const TensorRef input = dice.data(dice.among({Float32, Float32, Int8, UInt8, Int16, Int64}), dice.shape(1));
  const auto perAxis = [&](Integer count, auto draw) {
    std::vector<Integer> values(count * input.rank());
    std::ranges::generate(values, draw);
    return values;
  };
  const Integer choice = dice.between(0, 7);
  if (choice < 2) {
    const auto paddings = perAxis(2, [&] { return dice.between(0, 1) * dice.between(1, 5); });
    OpCall call = callOf(choice == 0 ? OpKind::Pad : OpKind::PadV2,
                         {input, Dice::integers(paddings, {input.rank(), 2})}, like(input));
    if (choice == 1) call.inputs.push_back(dice.data(input.type, {}, true));
    return call;
  }
  if (choice == 2)
    return callOf(OpKind::Tile, {input, Dice::integers(perAxis(1, [&] { return dice.between(1, 2); }))}, like(input));
  if (choice == 3) {
    const TensorRef ignored = Dice::integers(Shape(input.rank()));
    const auto strides = perAxis(1, [&] { return dice.among({1, 1, 2, -1}); });
    return callOf(OpKind::StridedSlice, {input, ignored, ignored, Dice::integers(strides)}, like(input),
                  {{"begin_mask", Integer{15}}, {"end_mask", Integer{15}}});
  }
  if (choice == 4) {
    const TensorRef matrix = dice.data(input.type, {dice.channels(), dice.channels()});
    return callOf(OpKind::Transpose, {matrix, Dice::integers({1, 0})}, like(matrix));
  }
  if (choice == 5) return callOf(OpKind::Reshape, {input, Dice::integers({input.count()})}, like(input));
  if (choice == 6) {
    const Integer axis = dice.between(0, input.rank() - 1);
    Shape shape = input.shape;
    shape[axis] = dice.between(1, 20);
    TensorRef other = dice.data(input.type, shape);
    other.quantization = input.quantization;
    return callOf(OpKind::Concatenation, {input, other, input}, like(input), {{"axis", axis}});
  }
  std::vector<Integer> order;
  for (Integer axis = 0; axis < input.rank(); ++axis) order.insert(order.begin() + dice.between(0, axis), axis);
  return callOf(OpKind::Transpose, {input, Dice::integers(order)}, like(input));
}

/// Gives a kernel dirty memory, as an arena does, and checks that it leaves alone what lies after that.
class Fenced final : public Kernel {
public:
  explicit Fenced(std::unique_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  void run(const OpCall& call, RunContext& context) override {
    constexpr std::byte kDirt{0xFF};
    const auto fenceOf = [](std::span<std::byte> bytes) {
      return std::span(bytes.data() + bytes.size(), Buffer::kSlack);
    };
    const std::array written{call.output().bytes, context.scratch()};
    for (const std::span<std::byte> bytes : written) std::fill_n(bytes.data(), bytes.size() + Buffer::kSlack, kDirt);
    kernel_->run(call, context);
    for (const std::span<std::byte> bytes : written) {
      require(std::ranges::count(fenceOf(bytes), kDirt) == Buffer::kSlack, "{} wrote past the end", description());
    }
  }
  std::size_t scratchBytes() const override { return kernel_->scratchBytes(); }
  std::string description() const override { return kernel_->description(); }

private:
  std::unique_ptr<Kernel> kernel_;
};

/// Notes what the kernel that it prepared last does.
class Witness final : public Backend {
public:
  Witness(const cpu::Microkernels& set, int threads) : backend_(cpu::makeCpuBackend({threads}, set)) {}

  std::optional<std::string> decline(const OpCall& call) const override { return backend_->decline(call); }
  std::unique_ptr<Kernel> prepare(const OpCall& call) override {
    std::unique_ptr<Kernel> kernel = backend_->prepare(call);
    description_ = kernel->description();
    return std::make_unique<Fenced>(std::move(kernel));
  }
  const std::string& description() const { return description_; }

private:
  std::unique_ptr<Backend> backend_;
  std::string description_;
};

/// Runs the call on copies of what is not constant, since it may update its variables.
Tensor resultOf(OpCall call, Backend& backend) {
  for (TensorRef& input : call.inputs) {
    if (!input || input.constant) continue;
    input = TensorRef::constantOf(input.toTensor());
    input.constant = false;
  }
  return evaluate(call, backend).front();
}

std::string callText(const OpCall& call) {
  std::string text = signatureText(call);
  for (const TensorRef& input : call.inputs) text += " " + shapeText(input.shape);
  for (const Attribute& attribute : call.attributes.all())
    text += " " + attribute.name + "=" + valueText(attribute.value);
  return text;
}

/// Most of the calls must get a kernel with `expected` in its description, or the comparison would prove nothing. Only
/// tuned kernels have a comma there, before their instruction set. PASSLENS_TEST_EFFORT multiplies the calls.
void compareWithReference(const std::function<OpCall(Dice&)>& draw, int calls, std::string_view expected = ", ") {
  const std::unique_ptr<Backend> reference = makeBackend(BackendKind::Reference);
  std::vector<Witness> backends;
  for (const cpu::Microkernels& set : cpu::instructionSets()) {
    for (const int threads : {1, 3}) backends.emplace_back(set, threads);
  }
  calls *= std::max(1, qEnvironmentVariableIntValue("PASSLENS_TEST_EFFORT"));
  std::size_t tuned = 0;
  for (int seed = 0; seed < calls; ++seed) {
    Dice dice(seed);
    const OpCall call = draw(dice);
    try {
      const Tensor wanted = resultOf(call, *reference);
      for (Witness& backend : backends) {
        if (const auto mismatch = findMismatch(resultOf(call, backend), wanted))
          invalid("{}: {}", backend.description(), *mismatch);
        tuned += backend.description().find(expected) != std::string::npos;
      }
    } catch (const Error& error) {
      QFAIL(fmt::format("seed {}, {}: {}", seed, callText(call), error.what()).c_str());
    }
  }
  QVERIFY2(tuned >= 0.7 * calls * backends.size(), fmt::format("only {} runs were tuned", tuned).c_str());
}

}  // namespace

class CpuBackendTest : public QObject {
  Q_OBJECT

private slots:
  void convolutions() { compareWithReference(convolution, 250); }
  void winogradConvolutions() { compareWithReference(winogradConvolution, 12, "Winograd"); }
  void depthwiseConvolutions() { compareWithReference(depthwiseConvolution, 300); }
  void transposedConvolutions() { compareWithReference(transposedConvolution, 150); }
  void fullyConnectedProducts() { compareWithReference(fullyConnected, 200); }
  void batchProducts() { compareWithReference(batchMatMul, 150); }
  void lstms() { compareWithReference(lstm, 100); }
  void pools() { compareWithReference(pool, 200); }
  void resizes() { compareWithReference(resize, 150); }
  void binaryFunctions() { compareWithReference(binary, 600); }
  void unaryFunctions() { compareWithReference(unary, 400); }
  void conversions() { compareWithReference(conversion, 150); }
  void reductions() { compareWithReference(reduction, 300); }
  void softmaxes() { compareWithReference(softmax, 100); }
  void movements() { compareWithReference(movement, 400); }

  void winogradKeepsAnInfinityInItsPlace() {
    const auto draw = [](Dice& dice) {
      OpCall call = winogradConvolution(dice);
      call.inputs[0].data<float>()[dice.between(0, call.input(0).count() - 1)] = INFINITY;
      return call;
    };
    compareWithReference(draw, 2, "Winograd");
  }

  void thePoolRunsEveryTaskOnce() {
    cpu::ThreadPool pool(4);
    Dice dice(0);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> visits(dice.between(0, 40));
      const int threads = static_cast<int>(dice.between(1, 4));
      pool.forEach(std::ssize(visits), threads,
                   [&](Integer task, int thread) { visits[task] += thread < threads ? 1 : 2; });
      QCOMPARE(std::ranges::count(visits, 1), std::ssize(visits));
      // Long enough for the helpers to fall asleep.
      if (round % 500 == 0) QTest::qSleep(5);
    }
  }

  void theEnvironmentChoosesTheInstructionSet() {
    qputenv("PASSLENS_CPU", cpu::instructionSets().front().name);
    QCOMPARE(&cpu::defaultInstructionSet(), &cpu::instructionSets().front());
    qputenv("PASSLENS_CPU", "MMX");
    QVERIFY_THROWS_EXCEPTION(Unsupported, cpu::defaultInstructionSet());
    qunsetenv("PASSLENS_CPU");
    QCOMPARE(&cpu::defaultInstructionSet(), &cpu::instructionSets().back());
  }
};

QTEST_APPLESS_MAIN(CpuBackendTest)
#include "CpuBackendTest.moc"
