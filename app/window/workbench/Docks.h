#pragma once

#include <QMainWindow>
#include <span>

#include "app/window/workbench/PanelInfo.h"
#include "app/window/workbench/Preferences.h"

class QTabWidget;

namespace passlens::app {

/// Holds the panels around the graph, and remembers where the user has put them. A tab follows its panel's window
/// title, if the panel sets one.
class Docks : public QObject {
  Q_OBJECT

public:
  /// The docks are hidden, and empty until makePanels().
  Docks(QMainWindow& window, std::span<const PanelInfo> panels, Preferences preferences);

  void makePanels(Workbench& bench);
  std::span<const PanelInfo> panels() const { return panels_; }
  const QList<QDockWidget*>& all() const { return docks_; }

  /// Brings a panel of the registry to the front.
  void show(const QString& id);
  /// The same for a tab that a tool makes when it is first used. The tabs own it from the first call on.
  void showToolPanel(QWidget* panel, const QString& title);
  /// Makes the tabs tall enough for a long table, unless they are.
  void makeRoomForTable();
  /// Turns to this tab, unless one has been chosen since forgetChoice().
  void suggest(const QString& id);
  void forgetChoice() { tabWasChosen_ = false; }

  /// They are hidden while no model is open.
  void setShown(bool shown);
  void resetLayout();

Q_SIGNALS:
  void panelsAdded();

private:
  QDockWidget* addDock(const QString& title, PanelArea area);
  void addTab(QWidget* panel, const QString& title);
  void bringToFront(QWidget* panel);

  QMainWindow& window_;
  std::span<const PanelInfo> panels_;
  Preferences preferences_;
  QTabWidget* tabs_;
  QList<QDockWidget*> docks_;  ///< The last holds the tabs.
  QList<Qt::DockWidgetArea> usualAreas_;
  QHash<QString, QWidget*> byId_;
  QByteArray state_;  ///< As they were last on view. Empty if they never were.
  bool areShown_ = false;
  bool tabWasChosen_ = false;
};

}  // namespace passlens::app
