#pragma once

#include "core/ir/Module.h"

namespace passlens {

/// The entities that only one of two stages has, or that were edited between them; blocks are left out, and an
/// instruction may be listed twice. It is for keeping derived data up to date: unlike diffStages(), it counts any edit,
/// even a new name or a new neighbour in a block. It takes time in proportion to the change.
std::vector<EntityRef> editedEntities(const Module& a, const Module& b);

/// By instruction: whether it is among the `edited`, or one of its ops or of the objects that it names is.
std::vector<bool> instrsTouchedBy(const Module& module, const std::vector<EntityRef>& edited);

}  // namespace passlens
