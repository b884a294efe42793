// Float kernels at the ends of their ranges and on NaN, element by element against the reference kernels, in each
// instruction set of this machine and on the Vulkan device.
#include <QTest>
#include <cfloat>
#include <cmath>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/Evaluate.h"
#include "runtime/backends/cpu/CpuBackend.h"
#include "runtime/backends/cpu/InstructionSets.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"
#include "tests/support/Vulkan.h"

using namespace passlens;
using namespace passlens::runtime;
using namespace passlens::test::calls;

namespace {

using Kind = OpKind;

std::vector<float> withBothSigns(std::vector<float> values) {
  for (std::size_t i = values.size(); i > 0; --i) values.push_back(-values[i - 1]);
  return values;
}

/// Every binade, and closely where exponentials bend, overflow and vanish.
std::vector<float> arguments() {
  std::vector<float> values{0, NAN, INFINITY, FLT_MAX, 88.72283F, 88.72284F, 3.0000002F, 0.99999994F, 1.0000001F};
  for (int step = -126 * 4; step < 128 * 4; ++step) values.push_back(std::exp2(static_cast<float>(step) / 4));
  for (int step = 1; step < 110 * 64; ++step) values.push_back(static_cast<float>(step) / 64);
  return withBothSigns(values);
}

TensorRef floats(const Shape& shape, const std::vector<float>& values) {
  TensorRef tensor = TensorRef::constantOf(makeTensor(Float32, shape, values));
  tensor.constant = false;
  return tensor;
}

/// Positive values, so that no sum cancels, and about one in `rarity` that is not finite.
TensorRef sprinkled(Dice& dice, const Shape& shape, int rarity) {
  std::vector<float> values(elementCount(shape));
  for (float& value : values)
    value = dice.oneIn(rarity) ? dice.among({NAN, INFINITY, -INFINITY}) : static_cast<float>(dice.between(1, 999)) / 99;
  return floats(shape, values);
}

TensorRef floatResult() { return {{Float32}, true}; }

}  // namespace

class ExtremeFloatsTest : public QObject {
  Q_OBJECT

  /// Each element may differ by `relative` of its own size, plus `absolute`.
  void compare(const OpCall& call, double relative, double absolute = 0) {
    const Tensor wanted = evaluate(call, *makeBackend(test::kReference)).front();
    const std::vector<double> expected = realValues(wanted);
    for (const auto& [name, backend] : backends_) {
      const std::vector<double> found = realValues(evaluate(call, *backend).front());
      // A Vulkan device may flush subnormals.
      const double slack = absolute + (name == "vulkan" ? 2 * FLT_MIN : 2 * FLT_TRUE_MIN);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
        if (std::isfinite(expected[i]) && std::abs(found[i] - expected[i]) <= relative * std::abs(expected[i]) + slack)
          continue;
        std::string operands;
        for (const TensorRef& input : call.inputs) {
          if (input.count() == wanted.count()) operands += " " + elementText(input.toTensor(), i);
        }
        QFAIL(fmt::format("{} on {}: element {} is {}, not {}, from{}", callText(call), name, i, found[i], expected[i],
                          operands)
                  .c_str());
      }
    }
  }

  std::vector<std::pair<std::string, std::unique_ptr<Backend>>> backends_;

private slots:
  void initTestCase() {
    for (const cpu::Microkernels& set : cpu::instructionSets())
      backends_.emplace_back(set.name, cpu::makeCpuBackend({}, set));
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) {
      qInfo("vulkan is left out: %s", reason->c_str());
    } else {
      backends_.emplace_back("vulkan", makeBackend(test::kVulkan));
    }
  }

  void functionsOfOneOperand() {
    const std::vector<float> values = arguments();
    const TensorRef input = floats({std::ssize(values)}, values);
    for (const Kind kind : {Kind::Abs, Kind::Ceil, Kind::Floor, Kind::Neg, Kind::ReLU, Kind::ReLU0To1, Kind::ReLU6,
                            Kind::ReLUN1To1, Kind::Round, Kind::Sign, Kind::Square}) {
      compare(callOf(kind, {input}, floatResult()), 0);
    }
    for (const Kind kind : {Kind::ELU, Kind::HardSwish, Kind::Log, Kind::Rsqrt, Kind::Sqrt, Kind::Tanh})
      compare(callOf(kind, {input}, floatResult()), 2e-6);
    compare(callOf(Kind::LeakyReLU, {input}, floatResult(), {{"alpha", 0.25F}}), 0);
    // A GPU's exponential may err by 3 + 2|x| units in the last place.
    compare(callOf(Kind::Exp, {input}, floatResult()), 2e-5);
    // The reference formula gives 0 once its exponential overflows.
    compare(callOf(Kind::Logistic, {input}, floatResult()), 2e-5, 1 / FLT_MAX);
    // In the tail, rounding the argument already moves the result so much.
    compare(callOf(Kind::GELU, {input}, floatResult()), 4e-5, 20 * FLT_MIN);
    // The reference formula cancels in 1 + tanh.
    compare(callOf(Kind::GELU, {input}, floatResult(), {{"approximate", true}}), 2e-6, 3e-7);
  }

  void functionsOfTwoOperands() {
    const std::vector<float> values =
        withBothSigns({0, 1e-30F, 0.5F, 1, 2, 2.5F, 3, 1e10F, 1e30F, FLT_MAX, INFINITY, NAN});
    std::vector<float> lhs;
    std::vector<float> rhs;
    for (const float value : values) {
      lhs.insert(lhs.end(), values.size(), value);
      rhs.insert(rhs.end(), values.begin(), values.end());
    }
    const std::vector inputs{floats({std::ssize(lhs)}, lhs), floats({std::ssize(rhs)}, rhs)};
    for (const Kind kind : {Kind::Add, Kind::Sub, Kind::Mul, Kind::Div}) {
      for (const Activation activation : {Activation::None, Activation::ReLU6})
        compare(callOf(kind, inputs, floatResult(), {}, activation), 4e-7);
    }
    for (const Kind kind : {Kind::Maximum, Kind::Minimum, Kind::PReLU, Kind::SquaredDifference})
      compare(callOf(kind, inputs, floatResult()), 0);
    compare(callOf(Kind::Pow, inputs, floatResult()), 2e-5);
    for (const Kind kind :
         {Kind::Equal, Kind::NotEqual, Kind::Less, Kind::LessEqual, Kind::Greater, Kind::GreaterEqual})
      compare(callOf(kind, inputs, {{Bool}, true}), 0);
  }

  void quantisation() {
    const std::vector<float> values = arguments();
    Dice dice(0);
    for (const ElementType type : {Int8, UInt8})
      compare(callOf(Kind::Quantize, {floats({std::ssize(values)}, values)}, dice.result(type)), 0);
  }

  void reductions() {
    Dice dice(0);
    for (const int rarity : {1, 4, 40}) {
      const TensorRef input = sprinkled(dice, {21, 19}, rarity);
      for (const Integer axis : {0, 1}) {
        for (const Kind kind : {Kind::Mean, Kind::Sum, Kind::ReduceMax, Kind::ReduceMin, Kind::ReduceProd})
          compare(callOf(kind, {input, Dice::integers({axis})}, floatResult()), 2e-6);
        for (const Kind kind : {Kind::ArgMax, Kind::ArgMin})
          compare(callOf(kind, {input, Dice::integers({axis})}, {{Int32}, true}), 0);
      }
    }
  }

  void softmaxes() {
    Dice dice(0);
    std::vector<float> rows;
    for (const float x : arguments()) rows.insert(rows.end(), {x, 0, -INFINITY});
    for (const TensorRef& input :
         {floats({std::ssize(rows) / 3, 3}, rows), sprinkled(dice, {60, 19}, 30), sprinkled(dice, {60, 2}, 1)}) {
      compare(callOf(Kind::Softmax, {input}, floatResult(), {{"beta", 1.0F}}), 2e-5);
      compare(callOf(Kind::LogSoftmax, {input}, floatResult()), 2e-6, 1e-6);
    }
  }

  void norms() {
    Dice dice(0);
    const TensorRef gains = floats({1}, {2});
    for (const float size : {0.0F, 1e-30F, 1.0F, 1e14F, 1e25F, 1e37F}) {
      const TensorRef input = sprinkled(dice, {4, 3, 3, 9}, 30);
      for (float& value : std::span(input.data<float>(), input.count())) value *= size;
      compare(callOf(Kind::L2Normalization, {input}, floatResult()), 2e-6);
      compare(callOf(Kind::RMSNorm, {input, gains}, floatResult(), {{"epsilon", 1e-5F}}), 2e-6);
      compare(callOf(Kind::InstanceNorm, {input, gains, gains}, floatResult(), {{"epsilon", 1e-5F}}), 2e-6, 4e-6);
      compare(callOf(Kind::LocalResponseNormalization, {input}, floatResult(),
                     {{"radius", Integer{1}}, {"bias", 1.0F}, {"alpha", 0.5F}, {"beta", 0.75F}}),
              2e-5);
    }
  }

  void windows() {
    Dice dice(0);
    for (const int rarity : {1, 60}) {
      const TensorRef image = sprinkled(dice, {1, 6, 7, 5}, rarity);
      const auto weights = [&](const Shape& shape) {
        return TensorRef::constantOf(sprinkled(dice, shape, 1 << 30).toTensor());
      };
      const std::vector<Attribute> sliding{
          {"padding", Symbol{"SAME"}}, {"stride_h", Integer{2}}, {"stride_w", Integer{2}}};
      std::vector<Attribute> pooling = sliding;
      pooling.insert(pooling.end(), {{"filter_height", Integer{3}}, {"filter_width", Integer{2}}});
      for (const Kind kind : {Kind::AvgPool2D, Kind::L2Pool2D, Kind::MaxPool2D})
        compare(callOf(kind, {image}, floatResult(), pooling), 2e-6);
      compare(callOf(Kind::Conv2D, {image, weights({3, 3, 3, 5})}, floatResult(), sliding, Activation::ReLU), 2e-6);
      compare(callOf(Kind::DepthwiseConv2D, {image, weights({1, 3, 3, 5})}, floatResult(), sliding), 2e-6);
      compare(callOf(Kind::TransposeConv, {Dice::integers({1, 12, 14, 3}), weights({3, 3, 3, 5}), image}, floatResult(),
                     sliding),
              2e-6);
      compare(callOf(Kind::FullyConnected, {image, weights({3, 5})}, floatResult()), 2e-6);
      compare(callOf(Kind::ResizeBilinear, {image, Dice::integers({12, 9})}, floatResult()), 2e-6);
    }
  }
};

QTEST_APPLESS_MAIN(ExtremeFloatsTest)
#include "ExtremeFloatsTest.moc"
