#include "core/ir/Diagnostic.h"

#include <algorithm>
#include <vector>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {

bool hasErrors(std::span<const Diagnostic> diagnostics) {
  return std::ranges::count(diagnostics, Severity::Error, &Diagnostic::severity) > 0;
}

void throwIfErrors(std::span<const Diagnostic> diagnostics) {
  constexpr std::size_t kMostListed = 20;
  std::vector<std::string> messages;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.severity == Severity::Error) messages.push_back(diagnostic.message);
  }
  if (const std::size_t count = messages.size(); count > kMostListed) {
    messages.resize(kMostListed);
    messages.push_back(fmt::format("and {} more", count - kMostListed));
  }
  if (!messages.empty()) throw InvalidInput(join(messages, "\n"));
}

}  // namespace passlens
