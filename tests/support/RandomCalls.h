// Seeded random calls, on which back ends are compared with the reference kernels.
#pragma once

#include <cmath>
#include <random>

#include "core/ops/OpCall.h"
#include "runtime/RandomTensor.h"

namespace passlens::test::calls {

using enum ElementType;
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
    TensorRef tensor = TensorRef::constantOf(runtime::randomTensor(spec, random_()));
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

/// With the default for each attribute that is not stated.
OpCall callOf(OpKind kind, std::vector<TensorRef> inputs, TensorRef output, const std::vector<Attribute>& stated = {},
              Activation activation = Activation::None);

/// A result that is quantised as the input is.
inline TensorRef like(const TensorRef& input) { return {{input.type, {}, input.quantization}, true}; }

/// Floats up to `reach` in size, in steps that put some on the ties of a rounding, and at times one that is not finite.
TensorRef spreadFloats(Dice& dice, const Shape& shape, Integer reach, bool finite);

/// For a failure's message.
std::string callText(const OpCall& call);

using Draw = OpCall(Dice&);
Draw convolution, depthwiseConvolution, transposedConvolution, fullyConnected, batchMatMul, pool, resize, binary, unary,
    conversion, reduction, softmax, movement;

}  // namespace passlens::test::calls
