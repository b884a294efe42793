#pragma once

#include "engine/timeline/Snapshot.h"
#include "views/Job.h"
#include "views/graph/Canvas.h"

class QActionGroup;
class QComboBox;
class QLabel;
class QMenu;

namespace passlens::engine {
struct RunRecord;
}

namespace passlens::views {

class ColourBox;
class ModuleBar;
class ScopeOutline;
class SearchBox;
class StepBar;

/// The canvas with its bars. It lays out the stage on view, and keeps what is folded, isolated and marked.
class GraphPane : public QWidget {
  Q_OBJECT

public:
  /// The two actions walk the history of the selection.
  GraphPane(QAction* back, QAction* forward);

  /// The snapshot may be null.
  void show(engine::SharedSnapshot snapshot, ModuleId module);
  void setSelection(const Location& selection);
  /// For the colours that need a run. It may be null.
  void setRun(const std::shared_ptr<const engine::RunRecord>& run);
  void setView(GraphView view);
  /// Until this is called, the op view of a large model is folded by scope.
  void setFolding(ScopeFolds::By by);
  void search(const QString& query);
  /// Shows what the diff is against on a canvas of its own, in place of an overlay.
  void setSideBySide(bool sideBySide);

  /// Colours the graph by them, and offers them among the colours in place of any with the same title, until the
  /// model is closed.
  void setOutsideColours(OutsideColours colours);

  /// For the module and the stage on view.
  ScopeSource scopeSource() const;
  /// Colours the graph by error, which then also goes into the folds and scopeSource(). It needs a run.
  void measureErrors();
  void colourByPrecision();

  /// For the lowering view, which shows it in place of PassLens's own lowering. It is null while there is none.
  void setTargetReport(const std::shared_ptr<const engine::TargetReport>& report);

  /// What the user means by "these operators", in program order, of module(): the marked ones, or else the highlighted
  /// or isolated ones, or else the selected one. Those drawn inside their cards, such as a weight's Dequantize, count.
  std::vector<InstrId> markedInstrs() const;
  ModuleId module() const { return module_; }

  /// Whether it is laying out, or working out colours.
  bool canCancel() const;
  void cancel();

  GraphView view() const { return view_; }
  Canvas& canvas() const { return *canvas_; }
  /// Adds the actions of the graph, whose shortcuts then work throughout the menu's window.
  void fillMenu(QMenu& menu);
  /// They act on the selection.
  void addContextActions(const QList<QAction*>& actions);

Q_SIGNALS:
  void selected(const passlens::Location& where);
  void viewChanged();
  void scopeSourceChanged();
  void problemFound(const QString& message);

protected:
  void resizeEvent(QResizeEvent* event) override;

private:
  void connectCanvas(Canvas* canvas, Canvas* other);
  QWidget* makeToolBar(QAction* back, QAction* forward);
  QWidget* makeNoteBar();
  void makeContextMenu();

  /// Takes the scopes from the model as it was opened. Returns whether they are new.
  bool renewScopes(bool isSameModule);
  void showMeasurements();
  void showOutline();
  void openScope(int scope);
  void closeScope(int scope);
  void closeInnermostScope();
  /// Opens the folds that hide the selection, and then brings it into view.
  void uncoverSelection();

  void rebuild();
  void adopt(const std::shared_ptr<const Scene>& scene, const std::shared_ptr<const Scene>& before = {});
  /// Says why some of the graph is not on view, with a button that shows all. Empty hides it.
  void showNote(const QString& note);
  bool showsDiff() const;
  void showStep();
  void showFaults();
  /// Without moving the view.
  void choose(const Location& where);
  void showSelection();
  void showSelectedScope();
  /// Takes the marks off the cards if all have one, and else marks them.
  void toggleMarks(const std::vector<int>& cards);
  void showMarks();
  void light(Direction direction);
  void isolate(Direction direction);
  void clearEmphasis();

  engine::SharedSnapshot snapshot_;
  ModuleId module_;
  GraphView view_ = GraphView::Op;
  ScopeFolds folding_;
  std::optional<ScopeFolds::By> chosenFolding_;
  Model opened_;  ///< From which the scopes are.
  bool isBetterFolded_ = false;
  std::shared_ptr<const engine::TargetReport> target_;
  Location selection_;
  std::set<InstrId> marked_;
  std::vector<bool> highlighted_;  ///< By card, or empty.
  bool isNewStep_ = false;
  bool isSelectionNew_ = false;      ///< It came from outside the graph, and a fold may hide it.
  std::function<void()> whenShown_;  ///< Moves the view, once the scene that is being laid out is there.

  Canvas* canvas_;
  Canvas* before_;
  QActionGroup* views_;
  QAction* fit_;
  QList<QWidget*> buttons_;
  QComboBox* viewBox_;  ///< In place of the buttons, where the pane is narrow.
  SearchBox* search_;
  QComboBox* foldBy_;
  ColourBox* colours_;
  ModuleBar* moduleBar_;
  StepBar* stepBar_;
  QLabel* note_;
  QLabel* explanation_;
  ScopeOutline* outline_;
  QAction* showsOutline_;

  Job layoutJob_{this, "Laying out"};
};

}  // namespace passlens::views
