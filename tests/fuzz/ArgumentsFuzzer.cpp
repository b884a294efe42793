// Pipelines and the arguments of passes. The first line is what --pipeline takes, and the rest is a model to apply it
// to.
#include <algorithm>

#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "tests/fuzz/Exercise.h"
#include "tests/fuzz/TextMutator.h"

namespace {

using namespace passlens;

std::pair<std::string_view, std::string_view> pipelineAndModel(std::string_view input) {
  const std::size_t end = std::min(input.find('\n'), input.size());
  return {input.substr(0, end), input.substr(end)};
}

/// A value of the parameter's type. Text is what its summary offers, or names something in the model.
std::string anyValue(const passes::PassParameter& parameter, fuzz::TextMutator& model) {
  using Type = passes::PassParameter::Type;
  if (parameter.type == Type::Flag) return "true";
  if (parameter.type != Type::Text) return std::string(model.likeOf(parameter.type == Type::Integer ? "1" : "1.0"));
  std::string_view word = model.anyWord();
  if (word.starts_with('%')) word.remove_prefix(1);
  const std::string_view number = model.likeOf("1");
  return quote(model.pick(
      std::to_array<std::string>({std::string(word), std::string(word), std::string(number),
                                  std::string(model.pick(split(parameter.summary, " ,.;"))), fmt::format("%{}", number),
                                  fmt::format("{},{}", model.likeOf("1.0"), number), fmt::format("[{},...]", number),
                                  fmt::format("0={},{}", number, model.likeOf("1"))})));
}

std::string anyStep(fuzz::TextMutator& model, unsigned choice) {
  static const std::vector<passes::PassInfo> kPasses = passes::allPasses();
  if (choice % 8 == 0) return std::string(model.pick(passes::allPipelines()).name);
  if (choice % 8 == 1) return "calibrate,assign-precision,round-weights,spell-out-for-integers,quantize-operators";
  passes::PassInfo pass = model.pick(kPasses);
  while (choice % 2 == 0 && pass.parameters.empty()) pass = model.pick(kPasses);
  std::string arguments;
  for (const passes::PassParameter& parameter : pass.parameters) {
    // Few models have a signature.
    if (parameter.name != "signature" && model.pick(std::array{true, true, false}))
      arguments += fmt::format("{}={},", parameter.name, anyValue(parameter, model));
  }
  return fmt::format("{}({})", pass.id, arguments);
}

std::optional<std::string> mutated(std::string_view input, unsigned seed) {
  const auto [pipeline, model] = pipelineAndModel(input);
  if (model.find('%') == std::string_view::npos) return std::nullopt;
  fuzz::TextMutator ofModel(model, seed);
  const unsigned choice = seed % 8;
  if (choice < 2) return fmt::format("{}{}", anyStep(ofModel, seed / 8), model);
  if (choice < 4) return fmt::format("{},{}{}", pipeline, anyStep(ofModel, seed / 8), model);
  if (choice < 7) {
    const std::optional<std::string> other = ofModel.mutate();
    return other ? std::optional(std::string(pipeline) + *other) : std::nullopt;
  }
  std::string other = fuzz::TextMutator(pipeline, seed).mutate().value_or(std::string(pipeline));
  if (other == pipeline && !other.empty())
    other.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(other.data()), other.size(), other.size()));
  return other.append(model);
}

void checkSpelling(std::string_view pipeline) {
  const std::vector<std::string> steps = passes::expandPipeline(pipeline);
  try {
    require(passes::expandPipeline(join(steps, ",")) == steps, "it has changed");
  } catch (const Error& error) {
    fuzz::reportFinding("a pipeline does not read back", error.what());
  }
}

/// The npy fuzzer covers such files, and this one is to read none.
bool namesFile(const passes::PipelineStep& step) {
  return std::ranges::count(step.info().parameters, "file", &passes::PassParameter::name) > 0 &&
         !step.arguments().text("file").empty();
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return fuzz::replaceInput(mutated(std::string(data, data + size), seed), data, size, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Bytes input = fuzz::exactCopy({data, size});
  fuzz::attempt([&] {
    const auto [pipeline, model] = pipelineAndModel(input.text());
    checkSpelling(pipeline);
    const std::vector<passes::PipelineStep> steps = passes::parsePipeline(pipeline);
    if (std::ranges::none_of(steps, namesFile)) fuzz::exercisePipeline(parseModel(model), steps);
  });
  return 0;
}
