#pragma once

#include "core/ir/Operation.h"

namespace passlens::passes {

/// What `set-attribute` can change, with the present values: the fields of the operator's options as a file has them,
/// and the entries of its custom options.
std::vector<Attribute> editableAttributes(const Operation& operation);

}  // namespace passlens::passes
