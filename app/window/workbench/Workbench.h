#pragma once

#include "app/window/workbench/Docks.h"
#include "app/window/workbench/Jobs.h"
#include "app/window/workbench/ModelFiles.h"
#include "app/window/workbench/TargetChoice.h"

namespace passlens::views {
class GraphPane;
}

namespace passlens::app {

class Banner;

/// What a window offers to its panels, tools and menus. It knows none of them, and they do not know each other: they
/// learn of changes from the document.
class Workbench : public QObject {
public:
  /// Gives the window its graph, banner, status bar and empty docks.
  Workbench(QMainWindow& window, Document& document, Preferences preferences, std::span<const PanelInfo> panels,
            ModelFiles::WindowMaker makeWindow);

  Document& document() { return document_; }
  Actions& actions() { return actions_; }
  Jobs& jobs() { return jobs_; }
  Docks& docks() { return docks_; }
  ModelFiles& files() { return files_; }
  TargetChoice& target() { return target_; }
  views::GraphPane& graph() { return *graph_; }
  /// The parent for dialogs, jobs and menus.
  QMainWindow& window() { return window_; }

  /// The message in the banner, if it is showing one.
  QString problem() const;
  /// An empty message hides the banner.
  void showProblem(const QString& message);
  /// Hides the banner and calls `act`. If that throws, the banner says why.
  void attempt(const std::function<void()>& act);
  /// For all windows.
  void setDark(bool dark) const;

private:
  void makeCentre();

  QMainWindow& window_;
  Document& document_;
  Preferences preferences_;
  TargetChoice target_{preferences_};
  Actions actions_;
  Jobs jobs_;
  Docks docks_;
  ModelFiles files_;
  Banner* banner_;
  views::GraphPane* graph_;
};

}  // namespace passlens::app
