// What the sweep cannot show: forms that no file holds, hostile values, and properties over random shapes.
#include <QTest>
#include <cmath>
#include <numeric>
#include <random>

#include "core/ops/BuiltinOptions.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/Evaluate.h"
#include "runtime/agreement/Tolerance.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/loops/Sigmoid.h"
#include "tests/support/Backends.h"

using namespace passlens;
using namespace passlens::runtime;
using namespace passlens::runtime::reference::numeric;

namespace {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

TensorSpec scaled(ElementType type, Shape shape, float scale, std::int64_t zeroPoint = 0) {
  return {type, std::move(shape), std::make_shared<Quantization>(Quantization{{scale}, {zeroPoint}})};
}

Tensor floats(Shape shape, const Reals& values) {
  return fromRealValues({ElementType::Float32, std::move(shape)}, values);
}

Tensor int64s(const Integers& values) { return makeTensor(ElementType::Int64, {std::ssize(values)}, values); }

Tensor resultOf(OpKind kind, const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes = {},
                const std::optional<TensorSpec>& output = {}) {
  OpCall call{.kind = kind, .attributes = defaultAttributes(kind)};
  for (const Attribute& attribute : attributes) call.attributes = call.attributes.with(attribute.name, attribute.value);
  for (const Tensor& input : inputs) call.inputs.push_back(TensorRef::constantOf(input));
  call.outputs.push_back({output.value_or(inputs.back()), true});
  return evaluate(call, *makeBackend(test::kReference)).at(0);
}

std::vector<Attribute> sliding(const char* padding, std::int64_t stride, std::vector<Attribute> more = {}) {
  more.insert(more.end(), {{"padding", Symbol{padding}}, {"stride_h", stride}, {"stride_w", stride}});
  return more;
}

double innerProduct(const Tensor& a, const Tensor& b) {
  const Reals x = realValues(a);
  return std::inner_product(x.begin(), x.end(), realValues(b).begin(), 0.0);
}

double valueOf(Multiplier factor) { return std::ldexp(factor.mantissa, factor.exponent - 31); }

}  // namespace

class NumericKernelsTest : public QObject {
  Q_OBJECT

  std::mt19937 random_;

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

  /// Whole numbers, so that sums are exact in any order.
  Tensor randomFloats(const Shape& shape) {
    Reals values(elementCount(shape));
    for (double& value : values) value = static_cast<double>(between(-9, 9));
    return floats(shape, values);
  }

private slots:
  void init() { random_.seed(1); }

  void rescalingRoundsTwice() {
    QCOMPARE(splitMultiplier(0.25), (Multiplier{1 << 30, -1}));
    QCOMPARE(splitMultiplier(1e-12), Multiplier());
    QCOMPARE(rescale(1, splitMultiplier(0.25)), 1);
    QCOMPARE(rescale(-2, splitMultiplier(0.25)), -1);
    QCOMPARE(rescaleWide(1, splitMultiplier(0.25)), 0);
  }

  void rescalingStaysWithinOneStep() {
    for (int trial = 0; trial < 2000; ++trial) {
      const double factor = std::ldexp(between(-1000, 1000), between(-30, -8));
      const auto x = static_cast<std::int32_t>(between(-(1 << 28), 1 << 28));
      QVERIFY(std::abs(rescale(x, splitMultiplier(factor)) - x * factor) <= 1);
    }
  }

  void fixedPointFunctionsAreAccurate() {
    for (int trial = 0; trial < 2000; ++trial) {
      const auto x = static_cast<std::int32_t>(between(2, INT32_MAX >> trial % 29));
      QVERIFY(std::abs(valueOf(fixedReciprocal(x)) * x - 1) < 1e-6);
      QVERIFY(std::abs(valueOf(fixedInverseRoot(x)) * std::sqrt(x) - 1) < 1e-4);
      QVERIFY(std::abs(std::ldexp(fixedExp(-x), -31) - std::exp(std::ldexp(-x, -26))) < 1e-6);
      QVERIFY(std::abs(std::ldexp(loops::ShortSigmoid{logisticKnots().data(), true}.at(-x), -15) -
                       std::tanh(-x / 12288.0)) < 2e-4);
      QVERIFY(x < 1 << 19 || std::abs(std::ldexp(fixedLog(x), -26) - std::log(std::ldexp(x, -19))) < 1e-5);
    }
  }

  void broadcastingEqualsExpandingFirst() {
    for (int trial = 0; trial < 200; ++trial) {
      Shape whole(between(1, 7));
      for (std::int64_t& extent : whole) extent = between(1, 3);
      const auto operand = [&] {
        Shape shape(whole.begin() + between(0, std::ssize(whole)), whole.end());
        for (std::int64_t& extent : shape) extent = between(0, 1) != 0 ? extent : 1;
        return randomFloats(shape);
      };
      const auto expand = [&](const Tensor& x) { return resultOf(OpKind::BroadcastTo, {x, int64s(whole)}, {}, x); };
      const Tensor a = operand();
      const Tensor b = operand();
      QCOMPARE(findMismatch(expand(resultOf(OpKind::Sub, {a, b})), resultOf(OpKind::Sub, {expand(a), expand(b)})),
               std::nullopt);
    }
  }

  void explicitPaddingEqualsPaddingFirst() {
    for (int trial = 0; trial < 100; ++trial) {
      const Tensor x = randomFloats({2, between(3, 6), between(3, 6), 2});
      const Attribute pads{"pads", Integers{between(0, 4), between(0, 4), between(0, 4), between(0, 4)}};
      const Tensor padded = resultOf(OpKind::PadF, {x}, {pads});
      const std::int64_t stride = between(1, 3);

      const Tensor filter = randomFloats({1, between(1, 3), between(1, 3), 2});
      for (const OpKind kind : {OpKind::Conv2D, OpKind::DepthwiseConv2D}) {
        QCOMPARE(findMismatch(resultOf(kind, {x, filter}, sliding("EXPLICIT", stride, {pads})),
                              resultOf(kind, {padded, filter}, sliding("VALID", stride))),
                 std::nullopt);
      }

      const Attribute height{"filter_height", between(1, 3)};
      const Attribute width{"filter_width", between(1, 3)};
      const auto counting = sliding("EXPLICIT", stride, {height, width, pads, {"divisor", Symbol{"Static"}}});
      for (const TensorSpec& spec : {TensorSpec(x), scaled(ElementType::Int8, {}, 0.25F, 7)}) {
        const auto stored = [&](const Tensor& t) { return resultOf(OpKind::Requantize, {t}, {}, spec); };
        QCOMPARE(findMismatch(resultOf(OpKind::AvgPool2D, {stored(x)}, counting),
                              resultOf(OpKind::AvgPool2D, {stored(padded)}, sliding("VALID", stride, {height, width}))),
                 std::nullopt);
      }
    }
  }

  void transposedConvolutionIsTheAdjoint() {
    for (int trial = 0; trial < 100; ++trial) {
      const Tensor x = randomFloats({between(1, 2), between(4, 8), between(4, 8), 1});
      const Tensor filter = randomFloats({1, between(1, 4), between(1, 4), 1});
      const auto geometry = sliding(trial % 2 == 0 ? "SAME" : "VALID", between(1, 3));
      const Tensor forward = resultOf(OpKind::Conv2D, {x, filter}, geometry);
      const Tensor y = randomFloats(forward.shape);
      QCOMPARE(innerProduct(x, resultOf(OpKind::TransposeConv, {int64s(x.shape), filter, y}, geometry)),
               innerProduct(forward, y));
    }
  }

  void biasAddRunsAlongTheLastAxis() {
    const Reals x{1, 2, 3, 4};
    const Reals bias{10, -20};
    QCOMPARE(realValues(resultOf(OpKind::BiasAdd, {floats({2, 2}, x), floats({2}, bias)})), (Reals{11, -18, 13, -16}));
    QCOMPARE(realValues(resultOf(OpKind::BiasAdd, {floats({2, 2}, x), floats({2, 1}, bias)})),
             (Reals{11, -18, 13, -16}));
    const Tensor bytes = fromRealValues(scaled(ElementType::Int8, {2, 2}, 0.5F, 3), x);
    const Tensor wideBias = fromRealValues(scaled(ElementType::Int32, {2}, 0.125F), bias);
    QCOMPARE(realValues(resultOf(OpKind::BiasAdd, {bytes, wideBias}, {}, bytes)), (Reals{11, -18, 13, -16}));
  }

  void sparseOperandsAreExpanded() {
    const auto evaluated = [](OpKind kind, const std::vector<Tensor>& inputs, std::size_t sparseSlot) {
      OpCall call{.kind = kind, .attributes = defaultAttributes(kind), .outputs = {{inputs[0], true}}};
      std::ranges::transform(inputs, std::back_inserter(call.inputs), TensorRef::constantOf);
      // Of each row, only the first element is stored.
      TensorRef& sparse = call.inputs[sparseSlot];
      Sparsity sparsity;
      for (int axis = 0; axis < sparse.rank(); ++axis) sparsity.traversalOrder.push_back(axis);
      sparsity.levels.resize(sparse.rank(), {.denseSize = 1});
      sparsity.levels.back() = {.compressed = true, .segments = {0, 1}, .indices = {0}};
      sparse.sparsity = std::make_shared<Sparsity>(sparsity);
      sparse.bytes = sparse.bytes.first(bytesOf(sparse.type));
      return realValues(evaluate(call, *makeBackend(test::kReference)).at(0));
    };
    const Tensor bytes = fromRealValues(scaled(ElementType::Int8, {3}, 0.5F), Reals{0, 9, 9});
    QCOMPARE(evaluated(OpKind::Exp, {bytes}, 0), (Reals{1, 1, 1}));
    const std::vector resized{floats({1, 1, 1, 2}, {5, 9}), int64s({1, 2})};
    QCOMPARE(evaluated(OpKind::ResizeNearestNeighbor, resized, 0), (Reals{5, 0, 5, 0}));
    QVERIFY_THROWS_EXCEPTION(InvalidInput, evaluated(OpKind::ResizeNearestNeighbor, resized, 1));
  }

  void requantizeRescalesAndSaturates() {
    const Tensor x = fromRealValues(scaled(ElementType::UInt8, {4}, 0.5F, 100), Reals{-50, -1, 2.5, 70});
    QCOMPARE(realValues(resultOf(OpKind::Requantize, {x}, {}, scaled(ElementType::Int8, {}, 0.25F))),
             (Reals{-32, -1, 2.5, 31.75}));
  }

  void integerArithmeticWraps() {
    const auto compute = [](OpKind kind, std::int64_t a, std::int64_t b) {
      return resultOf(kind, {int64s({a}), int64s({b})}).as<std::int64_t>()[0];
    };
    QCOMPARE(compute(OpKind::Add, INT64_MAX, 1), INT64_MIN);
    QCOMPARE(compute(OpKind::Div, INT64_MIN, -1), INT64_MIN);
    QCOMPARE(compute(OpKind::FloorMod, INT64_MIN, -1), 0);
    QCOMPARE(compute(OpKind::Pow, -1, INT64_MAX), -1);
    QCOMPARE(compute(OpKind::StablehloShiftLeft, 1, 64), 0);
  }

  void integerDivisionByZeroIsRefused() {
    for (const OpKind kind : {OpKind::Div, OpKind::FloorDiv, OpKind::FloorMod}) {
      QVERIFY_THROWS_EXCEPTION(InvalidInput, resultOf(kind, {int64s({1}), int64s({0})}));
    }
  }

  void senselessQuantisationIsRefused() {
    const Tensor x = fromRealValues(scaled(ElementType::Int8, {1, 1}, 1), Reals{3});
    for (const TensorSpec& output :
         {scaled(x.type, {}, 0), scaled(x.type, {}, NAN), scaled(x.type, {}, -1), scaled(x.type, {}, 1, 1000)}) {
      for (const OpKind kind : {OpKind::Add, OpKind::Div, OpKind::FullyConnected, OpKind::Mul, OpKind::PReLU}) {
        QVERIFY_THROWS_EXCEPTION(InvalidInput, resultOf(kind, {x, x}, {}, output));
      }
      for (const OpKind kind : {OpKind::HardSwish, OpKind::Quantize, OpKind::ReLU6, OpKind::Rsqrt}) {
        QVERIFY_THROWS_EXCEPTION(InvalidInput, resultOf(kind, {x}, {}, output));
      }
    }
  }

  void quantisingSaturatesInfinities() {
    const Tensor x = floats({4}, {INFINITY, -INFINITY, 1e30, -1e30});
    QCOMPARE(realValues(resultOf(OpKind::Quantize, {x}, {}, scaled(ElementType::Int8, {}, 1, -8))),
             (Reals{135, -120, 135, -120}));
  }

  void softmaxOfALongFlatRowRoundsToZero() {
    const Tensor x = fromRealValues(scaled(ElementType::UInt8, {10000}, 0.1F), Reals(10000, 1));
    QCOMPARE(realValues(resultOf(OpKind::Softmax, {x}, {{"beta", 1.0F}}, scaled(x.type, {}, 1.0F / 256))),
             Reals(10000));
  }

  void hugeWindowsCostOnlyWhatLiesInside() {
    const std::int64_t huge = INT32_MAX;
    const auto window = sliding("SAME", 1, {{"filter_height", huge}, {"filter_width", huge}});
    QCOMPARE(realValues(resultOf(OpKind::AvgPool2D, {floats({1, 1, 2, 1}, {1, 3})}, window)), (Reals{2, 2}));
  }
};

QTEST_APPLESS_MAIN(NumericKernelsTest)
#include "NumericKernelsTest.moc"
