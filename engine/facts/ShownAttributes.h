#pragma once

#include "core/ops/BuiltinOptions.h"

namespace passlens::engine {

/// All of an operator's, but none for a Cast whose options are absent. Converters leave those out, and they would read
/// as float to float, while its tensors have the real types.
inline std::span<const Attribute> shownAttributes(OpKind kind, const Attributes& attributes) {
  if (kind == OpKind::Cast && statedAttributes(kind, attributes).empty()) return {};
  return attributes.all();
}

}  // namespace passlens::engine
