#pragma once

#include <QMenu>

#include "app/window/workbench/Workbench.h"

namespace passlens::app {

/// An entry for each kind of edit. Those that act on the selection are in the graph's context menu too.
void addEditActions(QMenu* menu, Workbench& bench);

}  // namespace passlens::app
