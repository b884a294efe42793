// Quantisation recipes. One that is read is also written, read again and carried out.
#include "engine/quantize/Recipe.h"
#include "tests/fuzz/Exercise.h"

namespace {

using namespace passlens;

constexpr std::string_view kModel = R"(module {
  input %x: f32[1,2,2,8]
  object %filter: kernel f32[8,1,1,8] = [0.5, -1.0, 0.25, 2.0, -0.75, ...]
  object %weights: kernel f32[3,32] = [0.1, -0.3, 0.7, ...]
  %features: f32[1,2,2,8] = Conv2D{padding=SAME, stride_h=1, stride_w=1}(%x, %filter) from(0)
  %sum: f32[1,2,2,8] = Add(%features, %x) from(1)
  %wave: f32[1,2,2,8] = Sin(%sum) from(2)
  %logits: f32[1,3] = FullyConnected(%wave, %weights) from(3)
  %scores: f32[1,3] = Softmax{beta=1.0}(%logits) from(4)
  output %scores
})";

void exerciseRecipe(const engine::quantize::Recipe& recipe, const Model& model) {
  const std::string text = recipeText(recipe);
  std::vector<passes::PipelineStep> steps;
  try {
    require(engine::quantize::parseRecipe(text) == recipe, "it has changed");
    steps = passes::parsePipeline(recipe.pipeline());
  } catch (const Error& error) {
    fuzz::reportFinding("a recipe or its pipeline does not read back", error.what());
  }
  fuzz::exercisePipeline(model, steps);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Model kFloatModel = fuzz::soundModel(kModel);
  fuzz::attempt(
      [&] { exerciseRecipe(engine::quantize::parseRecipe(fuzz::exactCopy({data, size}).text()), kFloatModel); });
  return 0;
}
