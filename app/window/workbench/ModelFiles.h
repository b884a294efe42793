#pragma once

#include <QMainWindow>

#include "app/window/workbench/Actions.h"
#include "app/window/workbench/Preferences.h"

namespace passlens::app {

/// Which model is open in which window: the Open action, dropped files and recent files.
class ModelFiles : public QObject {
  Q_OBJECT

public:
  /// Makes another window, not yet shown, that opens the file. The file may be empty.
  using WindowMaker = std::function<QMainWindow*(const QString& file)>;

  static constexpr int kMostAtOnce = 16;

  ModelFiles(QMainWindow& window, Document& document, Actions& actions, Preferences preferences,
             WindowMaker makeWindow);

  /// One file replaces the model. Of several, each gets a window unless it has one, starting with this if it is empty.
  void open(const QStringList& files);
  /// Shows another window, which deletes itself when it is closed. The file may be empty.
  void openWindow(const QString& file = {}) { openWindowAfter(window_, file); }

  QStringList recent() const { return preferences_.value("recent").toStringList(); }
  void setRecent(QStringList files);

Q_SIGNALS:
  void recentChanged();

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

private:
  void choose();
  QMainWindow& openWindowAfter(const QWidget& other, const QString& file);
  /// Models are opened, and anything else is taken as an input or a partition of the open one.
  void takeDropped(const QStringList& files);

  QMainWindow& window_;
  Document& document_;
  Actions& actions_;
  Preferences preferences_;
  WindowMaker makeWindow_;
};

/// Those on view, in the order of their titles. Each holds one model.
QList<QMainWindow*> openWindows();
void bringToFront(QWidget& window);
/// A little below and to the right of the other, and no larger.
void placeAfter(QWidget& window, const QWidget& other);

}  // namespace passlens::app
