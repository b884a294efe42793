// The usual form of a custom operator's options.
#pragma once

#include <optional>

#include "core/ops/Attributes.h"

namespace passlens {

/// A FlexBuffers map as attributes, with nested values as JSON text. Nothing if the bytes are no such map.
std::optional<Attributes> decodeFlexMap(std::string_view bytes);

}  // namespace passlens
