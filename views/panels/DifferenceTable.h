#pragma once

#include "views/text/Table.h"

namespace passlens::views {

/// What `diff` says of the step's model and the one before it, or the pinned base.
Table differenceTable(const engine::Snapshot& snapshot);

}  // namespace passlens::views
