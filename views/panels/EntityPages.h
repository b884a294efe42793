// What the inspector says, as the rich text of a Page. Any thread may ask.
#pragma once

#include "views/panels/Page.h"

namespace passlens::views {

/// All about one entity, even one that the step or an earlier one removed.
QString entityPage(const engine::Snapshot& snapshot, const Location& where, const Theme& theme);

/// The model as a whole, and one of its modules.
QString modelPage(const engine::Snapshot& snapshot, ModuleId module, const Theme& theme);

}  // namespace passlens::views
