// The registry of panels. A new one is a file in this folder and a line in Panels.def.
#pragma once

#include "app/window/workbench/Workbench.h"

namespace passlens::app {

#define PANEL(factory, id, title, area, shortcut) QWidget* factory(Workbench& bench);
#include "app/window/panels/Panels.def"
#undef PANEL

std::span<const PanelInfo> allPanels();
QStringList panelIds();

/// The tab that says most about a step, for as long as the user has chosen none.
const char* usualPanelFor(const engine::Snapshot& snapshot);

}  // namespace passlens::app
