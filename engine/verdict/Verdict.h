// What every value check ends in: `passes --verify`, `bisect`, `compare`, `check`, `reduce` and the window.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace passlens::engine {

/// What a check looked at.
struct Coverage {
  std::vector<std::string> signatures;  ///< Their keys; an empty one for a subgraph without a signature.
  std::size_t signaturesInAll = 1;
  std::size_t steps = 1;         ///< The most runs in a row on one state.
  std::size_t givenInputs = 0;   ///< Sets of inputs of the user's.
  std::size_t randomInputs = 0;  ///< Runs on inputs that were all, or in part, random.
  std::size_t outputs = 0;       ///< Those that were compared.
  std::size_t outputsInAll = 0;  ///< Of those signatures.
  std::vector<std::string> notes;

  /// "2 signatures, 8 steps, 16 random inputs, 3 outputs".
  std::string text() const;
};

struct Verdict {
  /// Same only if every output that the check was to cover has been compared.
  enum class Kind : std::uint8_t { Same, Different, NotJudged };

  Kind kind = Kind::NotJudged;
  std::string reason;  ///< Printable. Empty for Same.
  Coverage coverage;

  bool isSame() const { return kind == Kind::Same; }
  bool isDifferent() const { return kind == Kind::Different; }
  /// "same: covered 1 signature, ...", "different: REASON" or "not judged: REASON".
  std::string text() const;
};

/// "same", "different" or "not judged".
std::string_view nameOf(Verdict::Kind kind);

}  // namespace passlens::engine
