#include "tests/support/QuantizeModels.h"

#include <random>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::test {

namespace quantize = engine::quantize;

std::string randomConstant(const Shape& shape, std::uint64_t seed, const std::function<double(std::int64_t)>& scaleAt) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::vector<std::string> values(elementCount(shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = floatText(static_cast<float>(normal(random) * scaleAt(i)));
  return fmt::format("f32{} = [{}]", shapeText(shape), join(values, ", "));
}

quantize::Dataset trustedRandomInputs(const Model& model) {
  return quantize::gatherDataset(model, {.trustsRandom = true});
}

quantize::Recipe uniformRecipe(quantize::Precision precision, quantize::KernelSet target, std::string_view without) {
  quantize::Recipe recipe{
      .target = target, .remedies = {quantize::kRemedies.begin(), quantize::kRemedies.end()}, .rules = {{precision}}};
  recipe.remedies.erase(std::string(without));
  return recipe;
}

quantize::Workshop workshopFor(const Model& model, const quantize::Recipe& base, bool integersOnly, int threads) {
  return {model, trustedRandomInputs(model), {base, integersOnly, FileFormat::Tflite, threads}, {}, {}};
}

std::string unevenPerceptron() {
  // Every row of the second layer has one huge weight, on a channel that the first layer leaves nearly silent. A Tanh
  // between them keeps the two from being equalised.
  const auto silent = [](std::int64_t i) { return i / 64 == 0 ? 0.002 : 0.2; };
  const auto huge = [](std::int64_t i) { return i % 64 == 0 ? 20 : 0.1; };
  return fmt::format(R"(
input %x: f32[8,64]
object %w0: kernel {}
object %w1: kernel {}
object %w2: kernel {}
object %w3: kernel {}
%a: f32[8,64] = FullyConnected(%x, %w0)
%s: f32[8,64] = Tanh(%a)
%b: f32[8,64] = FullyConnected(%s, %w1)
%t: f32[8,64] = Tanh(%b)
%c: f32[8,512] = ReLU(FullyConnected(%t, %w2))
%y: f32[8,64] = FullyConnected(%c, %w3)
output %y
)",
                     randomConstant({64, 64}, 1, silent), randomConstant({64, 64}, 2, huge),
                     randomConstant({512, 64}, 3), randomConstant({64, 512}, 4));
}

std::string twoSignatures() {
  const auto module = [](int index, int rows) {
    return fmt::format(
        "module {0} {{\ninput %x: f32[{1},128]\nobject %w: kernel {2}\n%y: f32[{1},128] = FullyConnected(%x, "
        "%w)\noutput %y\n}}\n",
        index, rows, randomConstant({128, 128}, 7));
  };
  return "coco 1\nmetadata \"author\" x\"00ff\"\nsignature \"many\" module 0 (\"x\" in0) -> (\"y\" out0)\n"
         "signature \"one\" module 1 (\"x\" in0) -> (\"y\" out0)\n" +
         module(0, 8) + module(1, 1);
}

std::string boxesAndScores() {
  return fmt::format(R"(
input %x: f32[32,16]
object %wb: kernel {}
object %ws: kernel {}
object %pixels: f32[] = [320]
%b: f32[32,4] = FullyConnected(%x, %wb)
%shares: f32[32,4] = Logistic(%b)
%boxes: f32[32,4] = Mul(%shares, %pixels)
%s: f32[32,3] = FullyConnected(%x, %ws)
%scores: f32[32,3] = Logistic(%s)
%y: f32[32,7] = Concatenation{{axis=1}}(%boxes, %scores)
output %y
)",
                     randomConstant({4, 16}, 1), randomConstant({3, 16}, 2));
}

}  // namespace passlens::test
