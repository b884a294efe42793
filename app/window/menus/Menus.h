#pragma once

#include <QMenu>

#include "app/window/workbench/Workbench.h"

namespace passlens::app {

/// The panels come after this, since they show some of its actions as buttons.
void makeMenus(Workbench& bench);

void fillFileMenu(QMenu* menu, Workbench& bench);
void fillEditMenu(QMenu* menu, Workbench& bench);
void fillPassesMenu(QMenu* menu, Workbench& bench);
void fillDebugMenu(QMenu* menu, Workbench& bench);
void fillLoweringMenu(QMenu* menu, Workbench& bench);
void fillRunMenu(QMenu* menu, Workbench& bench);
void fillToolsMenu(QMenu* menu, Workbench& bench);
void fillExamplesMenu(QMenu* menu, Workbench& bench);
void fillWindowMenu(QMenu* menu, Workbench& bench);

}  // namespace passlens::app
