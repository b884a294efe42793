// With float16, every float tensor holds only what 16 bits can, on the device and where an operator falls back.
#include <QTest>
#include <bit>
#include <cmath>

#include "core/ir/Queries.h"
#include "core/tensor/TensorValues.h"
#include "runtime/Evaluate.h"
#include "runtime/backends/vulkan/VulkanBackend.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"
#include "tests/support/RandomGraph.h"
#include "tests/support/Vulkan.h"

using namespace passlens;
using namespace passlens::test::calls;

namespace {

std::vector<double> nearestHalves(const Tensor& tensor) {
  return realValues(fromRealValues({Float16, tensor.shape}, realValues(tensor)));
}

bool areSame(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

engine::RunOptions inFloat16() {
  engine::RunOptions options{.backend = test::kVulkan};
  options.lowering.device.float16 = true;
  return options;
}

std::vector<double> resultOf(std::string_view text, const std::vector<float>& row,
                             const engine::RunOptions& options = inFloat16()) {
  const std::array inputs{makeTensor(Float32, {std::ssize(row)}, row)};
  return realValues(engine::runStage(test::parseSound(text), inputs, options).outputs.at(0).value());
}

}  // namespace

class Float16Test : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) QSKIP(reason->c_str());
  }
  void cleanup() { VERIFY_EMPTY(test::validationText()); }

  void everyTieAndItsNeighboursRoundToNearestEven() {
    std::vector<float> values;
    for (std::uint32_t top = 0; top < 1 << 20; ++top) {
      for (const std::uint32_t step : {-1U, 0U, 1U}) values.push_back(std::bit_cast<float>((top << 12) + step));
    }
    const Tensor input = makeTensor(Float32, {std::ssize(values)}, values);
    const OpCall call =
        callOf(OpKind::Reshape, {TensorRef::constantOf(input), Dice::integers({input.count()})}, {{Float32}, true});
    const auto backend = runtime::makeBackend(test::kVulkan, {.float16 = true});
    QVERIFY(areSame(realValues(runtime::evaluate(call, *backend).front()), nearestHalves(input)));
  }

  void theSquaresOfALayerNormOverflow() {
    constexpr std::string_view kText = R"(
      input %x: f32[2]
      object %axis: i32[1] = [0]
      %mean: f32[1] = Mean{keep_dims=true}(%x, %axis)
      %squares: f32[2] = SquaredDifference(%x, %mean)
      %variance: f32[1] = Mean{keep_dims=true}(%squares, %axis)
      %gain: f32[1] = Rsqrt(%variance)
      %y: f32[2] = Mul(%x, %gain)
      output %y)";
    QCOMPARE(resultOf(kText, {128, -128}), (std::vector{1.0, -1.0}));
    QCOMPARE(resultOf(kText, {1600, -1600}), (std::vector{0.0, 0.0}));
  }

  void inputsAndConstantsAreRoundedBeforeUse() {
    // The first runs on the device, and the second falls back.
    for (const std::string kind : {"Div", "FloorDiv"}) {
      const std::string text =
          "input %x: f32[3]\nobject %c: f32[3] = [1024, 1e5, 1.0001]\n%y: f32[3] = " + kind + "(%x, %c)\noutput %y";
      const std::vector<double> found = resultOf(text, {1e5F, 1024, 2048});
      QVERIFY(areSame(found, {INFINITY, 0, 2048}));
    }
  }

  void anOperatorThatFallsBackOverflowsUnlessItWasAssigned() {
    constexpr std::string_view kText = "input %x: f32[1]\n%y: f32[1] = AddN(%x, %x)\noutput %y";
    QVERIFY(std::isinf(resultOf(kText, {40000}).at(0)));
    engine::RunOptions assigned = inFloat16();
    assigned.lowering.byKind["AddN"] = test::kCpu;
    QCOMPARE(resultOf(kText, {40000}, assigned).at(0), 80000.0);
  }

  void productsRoundTheirOperandsAndResults() {
    const auto backend = runtime::vulkan::makeVulkanBackend({}, runtime::vulkan::Traits{.float16 = true});
    const TensorRef input = TensorRef::constantOf(makeTensor(Float32, {1, 2}, std::vector{300.0F, 1.0001F}));
    const TensorRef weights =
        TensorRef::constantOf(makeTensor(Float32, {3, 2}, std::vector{300.0F, 0.0F, 0.0F, 1.0003F, 1e-8F, 0.0F}));
    const OpCall call = callOf(OpKind::FullyConnected, {input, weights}, {{Float32}, true});
    VERIFY_CONTAINS(backend->report(call).kernel, "product_f32");
    QVERIFY(areSame(realValues(runtime::evaluate(call, *backend).front()), {INFINITY, 1, 0}));
  }

  void theSmallestWeightsAreKept() {
    const TensorRef input = TensorRef::constantOf(makeTensor(Float32, {1, 1}, std::vector{1024.0F}));
    const TensorRef weights = TensorRef::constantOf(makeTensor(Float32, {2, 1}, std::vector{0x1p-24F, -0x3p-16F}));
    const OpCall call = callOf(OpKind::FullyConnected, {input, weights}, {{Float32}, true});
    const auto backend = runtime::makeBackend(test::kVulkan, {.float16 = true});
    QVERIFY(areSame(realValues(runtime::evaluate(call, *backend).front()), {0x1p-14, -0x3p-6}));
  }

  void everyResultOfARandomGraphIsAHalf() {
    for (int seed = 0; seed < 4; ++seed) {
      const Model model = test::parseSound(test::randomGraph(seed, 12));
      engine::RunOptions options = inFloat16();
      for (const InstrId instr : model[{0}].program()) {
        for (const ObjectId id : objectsWritten(model[{0}], instr)) options.watch.push_back({{0}, id});
      }
      const engine::RunResult run = engine::runStage(model, engine::randomInputsFor(model), options);
      QVERIFY(!run.watched.empty());
      for (const auto& [where, tensor] : run.watched)
        QVERIFY(tensor.type != Float32 || areSame(realValues(tensor), nearestHalves(tensor)));
    }
  }
};

QTEST_APPLESS_MAIN(Float16Test)
#include "Float16Test.moc"
