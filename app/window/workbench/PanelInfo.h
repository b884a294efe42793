#pragma once

class QWidget;

namespace passlens::app {

class Workbench;

/// A panel at the left or the right has a dock of its own. Those at the bottom are tabs of one dock.
enum class PanelArea { Left, Right, Bottom };

struct PanelInfo {
  const char* id;  ///< For --panel and Docks::show().
  const char* title;
  PanelArea area;
  const char* shortcut;  ///< Such as "Alt+1". It may be empty.
  QWidget* (*make)(Workbench& bench);
};

}  // namespace passlens::app
