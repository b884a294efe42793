#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// Reads the text form. Throws InvalidInput with the line number. The result is not verified.
Model parseModel(std::string_view text);

}  // namespace passlens
