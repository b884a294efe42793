#pragma once

#include "views/Job.h"
#include "views/Snapshot.h"
#include "views/graph/Canvas.h"

class QActionGroup;
class QComboBox;
class QLabel;
class QLineEdit;
class QMenu;

namespace passlens::views {

struct RunReport;

/// The canvas with its bars: choice of view, search, the way into subgraphs, and what the current step did.
class GraphPane : public QWidget {
  Q_OBJECT

public:
  /// The two actions walk the history of the selection.
  GraphPane(QAction* back, QAction* forward);

  /// The snapshot may be null.
  void show(SharedSnapshot snapshot, ModuleId module);
  void setSelection(const Location& selection);
  /// For the colours that need a run. It may be null.
  void setRun(std::shared_ptr<const RunReport> run);
  void setView(GraphView view);
  void setFolding(Folding::By by);
  void search(const QString& query);
  /// Shows what the diff is against on a canvas of its own, in place of an overlay.
  void setSideBySide(bool sideBySide);

  bool isMeasuring() const { return heatJob_.isBusy(); }
  /// Goes back to the colours of the categories, if others are still being worked out.
  void stopMeasuring();

  GraphView view() const { return view_; }
  Canvas& canvas() const { return *canvas_; }
  /// Adds the actions of the graph, whose shortcuts then work throughout the menu's window.
  void fillMenu(QMenu& menu);
  /// They act on the selection.
  void addContextActions(const QList<QAction*>& actions);

Q_SIGNALS:
  void selected(const passlens::Location& where);
  void viewChanged();
  void problemFound(const QString& message);

protected:
  void changeEvent(QEvent* event) override;

private:
  struct ChangedCard {
    Canvas* canvas;
    int card;
  };

  void connectCanvas(Canvas* canvas, Canvas* other);
  QWidget* makeToolBar(QAction* back, QAction* forward);
  QWidget* makeModuleBar();
  QWidget* makeStepBar();
  QWidget* makeIsolationBar();
  void makeContextMenu();

  void rebuild();
  void adopt(const std::shared_ptr<const Scene>& scene, const std::shared_ptr<const Scene>& before = {});
  /// From the top down. Side by side, the removed ones are on the left.
  std::vector<ChangedCard> changes() const;
  void selectChange(bool forwards);
  void showModules();
  void showStep();
  void showFaults();
  void markSelection();
  void recolour();
  void find(bool reveal);
  void light(Direction direction);
  void isolate(Direction direction);
  void clearEmphasis();
  /// Selects the match that follows or precedes the selected card.
  void selectMatch(bool forwards);

  SharedSnapshot snapshot_;
  ModuleId module_;
  GraphView view_ = GraphView::Op;
  Folding folding_;
  Location selection_;
  std::shared_ptr<const RunReport> run_;
  std::vector<ModuleId> trail_;
  std::vector<int> matches_;
  bool isNewStep_ = false;

  Canvas* canvas_;
  Canvas* before_;
  QActionGroup* views_;
  QAction* fit_;
  QAction* nextChange_;
  QAction* previousChange_;
  QAction* showChanges_;
  QAction* followChanges_;
  QAction* sideBySide_;
  QLineEdit* query_;
  QLabel* matchCount_;
  QComboBox* foldBy_;
  QComboBox* measure_;
  QComboBox* modules_;
  QLabel* crumbs_;
  QLabel* stepTitle_;
  QLabel* stepText_;
  QLabel* changeCounts_;
  QLabel* isolationText_;
  QWidget* isolationBar_ = nullptr;
  QWidget* moduleBar_ = nullptr;
  QWidget* stepBar_ = nullptr;

  Job layoutJob_{this, "Laying out"};
  Job searchJob_{this, "Searching"};
  Job heatJob_{this, "Measuring"};
};

}  // namespace passlens::views
