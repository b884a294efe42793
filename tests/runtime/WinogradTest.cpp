// Each result of a Winograd convolution against its exact sum, on images that the transforms would spoil.
#include <QTest>
#include <cfloat>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/ops/Window.h"
#include "core/support/Error.h"
#include "engine/timeline/Timeline.h"
#include "runtime/Evaluate.h"
#include "runtime/backends/cpu/CpuBackend.h"
#include "runtime/backends/cpu/InstructionSets.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"

using namespace passlens;
using namespace passlens::runtime;
using namespace passlens::test::calls;

namespace {

std::span<float> valuesOf(const TensorRef& tensor) { return {tensor.data<float>(), tensor.bytes.size() / 4}; }

/// With weights that are now and then all positive or mostly zero, and often no bias to hide the noise.
OpCall drawConvolution(Dice& dice) {
  const Integer channels = dice.between(32, 50);
  TensorRef image = dice.data(Float32, {dice.between(1, 2), dice.between(20, 23), 24, dice.between(30, 36)});
  image.constant = false;
  const TensorRef filter = dice.data(Float32, {channels, 3, 3, image.dim(3)}, true);
  const Integer style = dice.between(0, 2);
  for (float& weight : valuesOf(filter))
    weight = style == 0 ? weight : style == 1 ? std::abs(weight) : weight * dice.oneIn(4);
  return callOf(
      OpKind::Conv2D, {image, filter, dice.oneIn(3) ? dice.data(Float32, {channels}, true) : TensorRef{}},
      dice.result(Float32),
      {{"padding", Symbol{dice.among({"SAME", "VALID"})}}, {"stride_h", Integer{1}}, {"stride_w", Integer{1}}});
}

struct ExactSum {
  double value = 0;
  double ofMagnitudes = 0;
};

std::vector<ExactSum> exactSums(const OpCall& call) {
  const Sweep2D sweep = sweepOf(call);
  const Shape& image = call.input(0).shape;
  const Integer channels = call.input(1).dim(0);
  std::vector<ExactSum> sums(image[0] * sweep.outputHeight * sweep.outputWidth * channels);
  for (Integer at = 0; at < std::ssize(sums); ++at) {
    const Integer row = at / channels / sweep.outputWidth;
    double value = call.input(2) ? call.input(2).data<float>()[at % channels] : 0;
    double ofMagnitudes = std::abs(value);
    for (Integer tap = 0; tap < 9; ++tap) {
      const Integer y = row % sweep.outputHeight - sweep.padding.top + tap / 3;
      const Integer x = at / channels % sweep.outputWidth - sweep.padding.left + tap % 3;
      if (y < 0 || y >= image[1] || x < 0 || x >= image[2]) continue;
      const float* input =
          call.input(0).data<float>() + ((row / sweep.outputHeight * image[1] + y) * image[2] + x) * image[3];
      const float* weight = call.input(1).data<float>() + (at % channels * 9 + tap) * image[3];
      for (const float* end = input + image[3]; input != end; ++input, ++weight) {
        const double term = double{*input} * *weight;
        value += term;
        ofMagnitudes += term < 0 ? -term : term;
      }
    }
    sums[at] = {std::clamp<double>(value, -FLT_MAX, FLT_MAX), ofMagnitudes};
  }
  return sums;
}

/// A direct sum of n terms may be off by n * 2^-24 of the sum of their magnitudes, and these have at least 270.
bool isAsGoodAsDirect(float found, const ExactSum& exact) {
  if (std::isnan(exact.value)) return std::isnan(found);
  return std::abs(found - exact.value) <= (std::isfinite(exact.ofMagnitudes) ? 270 * 0x1p-24 * exact.ofMagnitudes : 0);
}

void requireDirectQuality(const OpCall& call) {
  const std::vector<ExactSum> sums = exactSums(call);
  for (const cpu::Microkernels& set : cpu::instructionSets()) {
    const std::unique_ptr<Backend> backend = cpu::makeCpuBackend({1}, set);
    const Tensor found = evaluate(call, *backend).front();
    require(found.data == evaluate(call, *cpu::makeCpuBackend({3}, set)).front().data, "{}: threads change it",
            set.name);
    const std::span<const float> values = found.as<float>();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      require(isAsGoodAsDirect(values[i], sums[i]), "{}: element {} is {}, not {}", set.name, i, values[i],
              sums[i].value);
    }
  }
}

std::string kernelFor(OpCall call) {
  call.outputs[0].shape = inferShapes(call)->front();
  return makeBackend(test::kCpu)->report(call).kernel;
}

/// Calls spoil(dice, pixel) for each pixel of each image.
void checkImages(const std::function<void(Dice&, std::span<float> pixel, Integer y, Integer x)>& spoil) {
  for (int seed = 0; seed < 6; ++seed) {
    Dice dice(seed);
    const OpCall call = drawConvolution(dice);
    const Shape& image = call.input(0).shape;
    for (Integer pixel = 0; pixel < image[0] * image[1] * image[2]; ++pixel)
      spoil(dice, valuesOf(call.input(0)).subspan(pixel * image[3], image[3]), pixel / image[2], pixel % image[2]);
    VERIFY_CONTAINS(kernelFor(call), "Winograd");
    VERIFY_EMPTY(test::errorOf([&] { requireDirectQuality(call); }));
  }
}

}  // namespace

class WinogradTest : public QObject {
  Q_OBJECT

private slots:
  void zerosStayZeros() {
    checkImages([](Dice& dice, std::span<float> pixel, Integer y, Integer) {
      const bool isLit = dice.oneIn(y < 10 ? 30 : 2);
      for (float& value : pixel) value *= isLit && (y < 10 || dice.oneIn(20));
    });
  }

  void anOutlierStaysInItsWindow() {
    checkImages([](Dice& dice, std::span<float> pixel, Integer, Integer) {
      if (!dice.oneIn(40)) return;
      const float factor = dice.among({30.0F, 1e2F, 1e3F, 1e4F, 1e6F, -1e9F, 1e30F});
      for (float& value : dice.oneIn(2) ? pixel : pixel.last(1)) value *= factor;
    });
  }

  void nansAndInfinitiesStayInTheirWindows() {
    checkImages([](Dice& dice, std::span<float> pixel, Integer y, Integer) {
      if (y < 8) std::ranges::fill(pixel, 0);
      if (dice.oneIn(60)) pixel[dice.between(0, std::ssize(pixel) - 1)] = dice.among({NAN, INFINITY, -INFINITY});
    });
  }

  void aSteepSlopeKeepsItsLowEnd() {
    checkImages([](Dice&, std::span<float> pixel, Integer y, Integer x) {
      for (float& value : pixel) value *= std::exp2(static_cast<float>(x * x) / -8 + static_cast<float>(y % 7));
    });
  }

  void watchingTheConvolutionChangesNoBitOfAFusedSum() {
    Dice dice(0);
    std::string weights;
    for (int i = 0; i < 32 * 9 * 32; ++i)
      weights += fmt::format("{}{}", i > 0 ? "," : "", dice.between(-999, 999) / 777.0);
    const Model model = test::parseSound(fmt::format(R"(
      input %x: f32[1,22,22,32]
      input %residual: f32[1,22,22,32]
      object %w: f32[32,3,3,32] = [{}]
      %sums: f32[1,22,22,32] = Conv2D{{padding=SAME, stride_h=1, stride_w=1}}(%x, %w)
      %y: f32[1,22,22,32] = Add(%sums, %residual)
      output %y)",
                                                     weights));
    std::vector<Tensor> inputs;
    for (const int rarity : {2000, 10}) {
      const TensorRef input = dice.data(Float32, {1, 22, 22, 32});
      for (float& value : valuesOf(input)) value = dice.oneIn(rarity) ? dice.among({1e9F, INFINITY, -INFINITY}) : value;
      inputs.push_back(input.toTensor());
    }
    const Model lowered = engine::runPipeline(model, "default").result();
    const engine::RunResult fused = engine::runStage(lowered, inputs, {.profile = true});
    VERIFY_CONTAINS(fused.profile.at(0).kernel, "Winograd");
    VERIFY_CONTAINS(fused.profile.at(1).kernel, "added as the product stores");
    const Location sums{{0}, test::objectNamed(lowered[{0}], "sums")};
    const engine::RunResult watched = engine::runStage(lowered, inputs, {.threads = 3, .watch = {sums}});
    QVERIFY(fused.outputs[0]->data == watched.outputs[0]->data);
  }

  void anInfiniteWeightMeetsNoPadding() {
    Dice dice(0);
    OpCall call = drawConvolution(dice);
    while (sweepOf(call).padding == Padding2D{}) call = drawConvolution(dice);
    valuesOf(call.input(1))[0] = INFINITY;
    VERIFY_EMPTY(test::errorOf([&] { requireDirectQuality(call); }));
  }

  void smallIntegersAreSummedExactly() {
    Dice dice(0);
    const OpCall call = drawConvolution(dice);
    for (const TensorRef& input : call.inputs) {
      for (float& value : valuesOf(input)) value = std::round(9 * value);
    }
    const Tensor found = evaluate(call, *makeBackend(test::kCpu)).front();
    QVERIFY(std::ranges::equal(found.as<float>(), exactSums(call), {}, {}, &ExactSum::value));
  }
};

QTEST_APPLESS_MAIN(WinogradTest)
#include "WinogradTest.moc"
