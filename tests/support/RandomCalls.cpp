#include "tests/support/RandomCalls.h"

#include <algorithm>
#include <numeric>

#include "core/ops/BuiltinOptions.h"

namespace passlens::test::calls {

OpCall callOf(OpKind kind, std::vector<TensorRef> inputs, TensorRef output, const std::vector<Attribute>& stated,
              Activation activation) {
  Attributes attributes = defaultAttributes(kind);
  for (const Attribute& attribute : stated) attributes = attributes.with(attribute.name, attribute.value);
  return {kind, attributes, activation, std::move(inputs), {std::move(output)}};
}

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
    return callOf(OpKind::ArgMax, {input, Dice::integers({dice.between(-1, input.rank() - 1)})},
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

std::string callText(const OpCall& call) {
  std::string text = signatureText(call);
  for (const TensorRef& input : call.inputs) text += " " + shapeText(input.shape);
  for (const Attribute& attribute : call.attributes.all())
    text += " " + attribute.name + "=" + valueText(attribute.value);
  return text;
}

}  // namespace passlens::test::calls
