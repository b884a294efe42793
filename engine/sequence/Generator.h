// Greedy generation: a prompt is prefilled, and each token after it is the one with the greatest logit.
#pragma once

#include "engine/inputs/Sequence.h"
#include "engine/sequence/LanguageModel.h"
#include "engine/session/Session.h"

namespace passlens::engine {

/// One run of one signature, for some consecutive tokens. The signature may take more, and the rest is padding.
struct TokenStep {
  TokenSignature signature;
  std::int64_t position = 0;  ///< Of the first.
  std::int64_t count = 1;
};

/// Knows the steps and their inputs. The caller runs them in order, in a session that carries.
class Generator {
public:
  /// Throws InvalidInput for a model of another kind, for a token that it lacks, and for more than its cache holds.
  Generator(Model model, const Sequence& sequence);

  std::span<const TokenStep> steps() const { return steps_; }
  /// The earlier steps must have been taken. The caches are zeros, as a fresh state needs them.
  std::vector<Tensor> inputsOf(std::size_t step) const;
  /// Picks the next token, if the step gives one. A step may be taken again.
  void take(std::size_t step, const OutputValues& outputs);
  std::span<const std::int64_t> newTokens() const { return std::span(tokens_).subspan(promptLength_); }

private:
  Model model_;
  std::vector<std::int64_t> tokens_;
  std::int64_t promptLength_;
  std::vector<TokenStep> steps_;
  Bytes zeros_;  ///< All caches share them.
};

/// Token ids between commas or spaces, with or without brackets. Throws InvalidInput for anything else.
std::vector<std::int64_t> parseTokenIds(std::string_view text);

/// The options, with the entry and the carrying that generate() needs of its session.
RunOptions optionsForGenerating(const Model& stage, RunOptions options);

/// The inputs, with the values that the session carries in place of those of the same names.
std::vector<Tensor> withCarriedValues(const Session& session, ModuleId entry, std::vector<Tensor> inputs);

/// From a fresh state. `lastInputs`, unless null, gets those of the last step, with a copy of the caches. Throws as
/// Generator and Session::run() do.
Generation generate(Session& session, const Model& stage, const Sequence& sequence,
                    std::vector<Tensor>* lastInputs = nullptr, const std::stop_token& stop = {});

/// "16 tokens in 17 steps: the first after 310 ms, then 140.2 tokens/s".
std::string speedText(const Generation& generation);

}  // namespace passlens::engine
