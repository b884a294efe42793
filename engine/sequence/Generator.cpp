#include "engine/sequence/Generator.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <numeric>
#include <utility>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "runtime/executor/CarriedState.h"

namespace passlens::engine {
namespace {

/// The shortest prefill that takes all the tokens, else the longest that they fill, else a step of decoding.
TokenStep prefillStep(const LanguageModel& parts, std::int64_t position, std::int64_t tokens) {
  TokenStep step{parts.decode, position};
  for (const TokenSignature& prefill : parts.prefills) {
    // A window that reaches past the cache's end would be moved back, over earlier tokens.
    if (position + prefill.length > parts.context || (prefill.length > tokens && !parts.allowsPadding)) break;
    step = {prefill, position, std::min(prefill.length, tokens)};
    if (prefill.length >= tokens) break;
  }
  return step;
}

/// Each token sees itself and those before it.
Tensor causalMask(const TensorSpec& spec, std::int64_t firstPosition) {
  // LiteRT-LM's value, which leaves room to add a score without overflow.
  constexpr double kHidden = -0.7 * std::numeric_limits<float>::max();
  const bool isFlags = spec.type == ElementType::Bool;
  const std::int64_t keys = spec.shape.back();
  std::vector<double> values(spec.count(), isFlags ? 0 : kHidden);
  for (std::int64_t row = 0; row < spec.count() / keys; ++row)
    std::fill_n(values.begin() + row * keys, std::min(firstPosition + row + 1, keys), isFlags ? 1 : 0);
  return fromRealValues(spec, values);
}

std::int64_t greatestLogit(const Tensor& logits) {
  const auto positionIn = [](const auto& values) { return std::ranges::max_element(values) - values.begin(); };
  return logits.type == ElementType::Float32 ? positionIn(logits.as<float>()) : positionIn(realValues(logits));
}

}  // namespace

Generator::Generator(Model model, const Sequence& sequence)
    : model_(std::move(model)), tokens_(sequence.prompt), promptLength_(std::ssize(tokens_)) {
  const LanguageModel parts = languageModelOf(model_);
  require(promptLength_ > 0 && sequence.newTokens > 0, "there must be a token to start from, and one to decode");
  for (const std::int64_t token : tokens_) {
    require(token >= 0 && token < parts.vocabulary, "the model has no token {}; its ids are 0 to {}", token,
            parts.vocabulary - 1);
  }
  // The last new token is never fed back.
  require(promptLength_ <= parts.context && std::cmp_less_equal(sequence.newTokens, parts.context - promptLength_ + 1),
          "a prompt of {} and {} more do not fit into the model's cache of {}", counted(promptLength_, "token"),
          sequence.newTokens, parts.context);

  // A prefill need not give logits, so the prompt's last token is decoded.
  std::int64_t position = 0;
  for (; position < promptLength_ - 1; position += steps_.back().count)
    steps_.push_back(prefillStep(parts, position, promptLength_ - 1 - position));
  for (std::size_t token = 0; token < sequence.newTokens; ++token) steps_.push_back({parts.decode, position++});

  std::uint64_t mostBytes = 0;
  for (const TokenStep& step : steps_) {
    const Module& module = model_[step.signature.entry];
    for (const InputId input : module.inputs())
      mostBytes = std::max(mostBytes, module[module[input].bag].bytes().value_or(0));
  }
  zeros_ = Buffer(mostBytes).freeze();
}

std::vector<Tensor> Generator::inputsOf(std::size_t step) const {
  const auto& [signature, position, count] = steps_.at(step);
  const Module& module = model_[signature.entry];
  std::vector<Tensor> inputs;
  inputs.reserve(module.inputs().size());
  for (const InputId input : module.inputs())
    inputs.push_back({module[input], zeros_.slice(0, bytesIn(module[input]))});

  std::vector<double> values(signature.length);
  std::copy_n(tokens_.begin() + position, count, values.begin());
  inputs[signature.tokens] = fromRealValues(inputs[signature.tokens], values);
  std::iota(values.begin(), values.end(), position);
  inputs[signature.positions] = fromRealValues(inputs[signature.positions], values);
  if (signature.mask) inputs[*signature.mask] = causalMask(inputs[*signature.mask], position);
  return inputs;
}

void Generator::take(std::size_t step, const OutputValues& outputs) {
  const auto& [signature, position, count] = steps_.at(step);
  if (position + count < promptLength_) return;
  const std::optional<Tensor>& logits = outputs.at(signature.logits.value());
  require(logits.has_value(), "step {} gave no logits", step + 1);
  tokens_.resize(position + count);
  tokens_.push_back(greatestLogit(*logits));
}

std::vector<std::int64_t> parseTokenIds(std::string_view text) {
  std::vector<std::int64_t> ids;
  for (const std::string_view word : split(text, ", \t\r\n[]")) {
    const std::optional<std::int64_t> id = wholeNumber<std::int64_t>(word);
    require(id.has_value(), "{} is no token id; a tokeniser must turn text into numbers first", quote(word));
    ids.push_back(*id);
  }
  return ids;
}

RunOptions optionsForGenerating(const Model& stage, RunOptions options) {
  options.entry = languageModelOf(stage).decode.entry;
  options.carry = true;
  return options;
}

std::vector<Tensor> withCarriedValues(const Session& session, ModuleId entry, std::vector<Tensor> inputs) {
  const std::vector<std::string> names = runtime::portNamesOf(session.lowered(), entry).inputs;
  const std::map<std::string, Tensor> carried = session.carriedValues();
  for (std::size_t position = 0; position < names.size(); ++position) {
    if (carried.contains(names[position])) inputs.at(position) = carried.at(names[position]);
  }
  return inputs;
}

Generation generate(Session& session, const Model& stage, const Sequence& sequence, std::vector<Tensor>* lastInputs,
                    const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  Generator generator(stage, sequence);
  Generation generation{.steps = generator.steps().size()};
  std::vector<double> times;
  Clock::time_point time = Clock::now();
  for (std::size_t step = 0; step < generation.steps; ++step) {
    const ModuleId entry = generator.steps()[step].signature.entry;
    const std::vector<Tensor> inputs = generator.inputsOf(step);
    if (lastInputs && step + 1 == generation.steps) {
      const Clock::time_point before = Clock::now();
      *lastInputs = step == 0 ? inputs : withCarriedValues(session, entry, inputs);
      time += Clock::now() - before;
    }
    generator.take(step, session.run(entry, inputs, step == 0, stop));
    if (generator.newTokens().empty()) continue;
    const Clock::time_point before = std::exchange(time, Clock::now());
    times.push_back(std::chrono::duration<double, std::milli>(time - before).count());
  }
  generation.tokens.assign(generator.newTokens().begin(), generator.newTokens().end());
  generation.firstTokenMilliseconds = times.front();
  std::sort(times.begin() + 1, times.end());
  if (times.size() > 1) generation.laterTokenMilliseconds = times[(times.size() + 1) / 2];
  return generation;
}

std::string speedText(const Generation& generation) {
  const double later = generation.laterTokenMilliseconds;
  return fmt::format("{} in {}: the first after {:.0f} ms{}", counted(generation.tokens.size(), "token"),
                     counted(generation.steps, "step"), generation.firstTokenMilliseconds,
                     later > 0 ? fmt::format(", then {:.1f} tokens/s", 1e3 / later) : "");
}

}  // namespace passlens::engine
