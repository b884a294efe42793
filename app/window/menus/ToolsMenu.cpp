#include "app/window/menus/Menus.h"
#include "app/window/tools/Tools.h"

namespace passlens::app {

void fillToolsMenu(QMenu* menu, Workbench& bench) {
#define TOOL(add) add(menu, bench), menu->addSeparator();
#include "app/window/tools/Tools.def"
#undef TOOL
}

}  // namespace passlens::app
