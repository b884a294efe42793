// The registry of tools. A new one is a file in this folder and a line in Tools.def. Its function adds its entries to
// the Tools menu, and must be cheap: dialogs and panels are made when they are first used.
#pragma once

#include <QMenu>

#include "app/window/workbench/Workbench.h"

namespace passlens::app {

#define TOOL(add) void add(QMenu* menu, Workbench& bench);
#include "app/window/tools/Tools.def"
#undef TOOL

/// An entry of the menu, by default enabled while a model is shown. If `act` throws, the banner says why.
inline QAction* addToolAction(QMenu* menu, Workbench& bench, const char* name, const QString& text,
                              const QList<QKeySequence>& keys, const std::function<void()>& act,
                              const std::function<bool()>& isEnabled = {}) {
  const std::function<bool()> showsModel = [&bench] { return bench.document().snapshot() != nullptr; };
  QAction* action =
      bench.actions().add(name, text, keys, [&bench, act] { bench.attempt(act); }, isEnabled ? isEnabled : showsModel);
  menu->addAction(action);
  return action;
}

}  // namespace passlens::app
