#pragma once

#include "core/ops/BuiltinOptions.h"

namespace passlens::engine {

/// All of an operator's, but for types that are absent, which would read as FLOAT32. Converters leave out a Cast's
/// options, whose tensors have the real types, and mostly the type of a quantised bias.
inline std::vector<Attribute> shownAttributes(OpKind kind, const Attributes& attributes) {
  if (kind == OpKind::Cast && statedAttributes(kind, attributes).empty()) return {};
  std::vector<Attribute> shown(attributes.all().begin(), attributes.all().end());
  std::erase_if(shown, [&](const Attribute& each) {
    return each.name == "quantized_bias_type" && attributes.text(each.name) == "FLOAT32";
  });
  return shown;
}

}  // namespace passlens::engine
