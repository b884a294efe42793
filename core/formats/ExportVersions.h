#pragma once

#include "core/ops/OpCall.h"

namespace passlens {

/// The lowest version of the operator that has the types, ranks and attributes of this call, as LiteRT numbers them.
int requiredVersion(const OpCall& call);

}  // namespace passlens
