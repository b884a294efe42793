#include "engine/verdict/Verdict.h"

#include <array>

#include <fmt/core.h>

#include "core/support/Text.h"

namespace passlens::engine {
namespace {

std::string share(std::size_t part, std::size_t all, std::string_view noun) {
  return part >= all ? counted(part, noun) : fmt::format("{} of {}", part, counted(all, noun));
}

}  // namespace

std::string Coverage::text() const {
  std::vector<std::string> parts{share(signatures.size(), signaturesInAll, "signature"), counted(steps, "step")};
  if (givenInputs > 0) parts.push_back(counted(givenInputs, "given input"));
  if (randomInputs > 0) parts.push_back(counted(randomInputs, "random input"));
  parts.push_back(share(outputs, outputsInAll, "output"));
  return join(parts, ", ") + (notes.empty() ? "" : "; ") + join(notes, "; ");
}

std::string Verdict::text() const {
  return fmt::format("{}: {}", nameOf(kind), isSame() ? "covered " + coverage.text() : reason);
}

std::string_view nameOf(Verdict::Kind kind) {
  constexpr std::array<std::string_view, 3> kNames{"same", "different", "not judged"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace passlens::engine
