#pragma once

#include <span>
#include <string>

#include "core/support/Id.h"

namespace passlens {

/// A model with an Error is shown, but never transformed, run or saved.
enum class Severity : std::uint8_t { Warning, Error };

struct Diagnostic {
  Severity severity = Severity::Error;
  Location where;       ///< Names no entity, or not even a module, for a fault of the whole.
  std::string message;  ///< Printable, and begins by naming the entity.
};

bool hasErrors(std::span<const Diagnostic> diagnostics);

/// Throws InvalidInput with the errors' messages, if there are any.
void throwIfErrors(std::span<const Diagnostic> diagnostics);

}  // namespace passlens
