#pragma once

#include <cstdint>
#include <vector>

namespace passlens::engine {

/// Asks for runs in a row, each of which gets the outputs of the earlier ones as its inputs of the same names.
struct Sequence {
  bool carries = false;
  /// Token ids for a language model to prefill. A prompt implies carrying, and settles all inputs.
  std::vector<std::int64_t> prompt;
  std::size_t newTokens = 16;  ///< How many to decode after the prompt.

  explicit operator bool() const { return carries || !prompt.empty(); }
};

/// What a language model made of a prompt.
struct Generation {
  std::vector<std::int64_t> tokens;   ///< The new ones.
  std::size_t steps = 0;              ///< The runs that it took, of all signatures.
  double firstTokenMilliseconds = 0;  ///< This includes lowering, and packing the weights.
  double laterTokenMilliseconds = 0;  ///< The median. 0 if there is no later token.
};

}  // namespace passlens::engine
