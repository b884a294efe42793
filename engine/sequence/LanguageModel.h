// The parts of a language model, found by the names and shapes that litert-torch's generative export gives them.
#pragma once

#include "core/ir/Model.h"

namespace passlens::engine {

/// A signature that takes some tokens at once. The numbers are positions among its inputs and outputs.
struct TokenSignature {
  ModuleId entry;
  std::int64_t length = 0;  ///< How many tokens it takes.
  std::size_t tokens = 0;
  std::size_t positions = 0;
  std::optional<std::size_t> mask;  ///< Without one, the model masks by the positions.
  std::optional<std::size_t> logits;
};

struct LanguageModel {
  TokenSignature decode;
  std::vector<TokenSignature> prefills;  ///< The shortest first. There may be none.
  std::int64_t context = 0;              ///< How many tokens the cache holds.
  std::int64_t vocabulary = 0;
  /// Whether all state is kept by position, so that what padding leaves there is masked and later overwritten.
  bool allowsPadding = false;
};

/// Throws InvalidInput, with what is missing or not understood, for a model of any other kind.
LanguageModel languageModelOf(const Model& model);

}  // namespace passlens::engine
