#include "app/window/MainWindow.h"

#include <QApplication>
#include <QFileInfo>
#include <QMouseEvent>
#include <QScreen>
#include <QStatusBar>

#include "app/window/menus/Menus.h"
#include "app/window/panels/PanelRegistry.h"
#include "views/Theme.h"
#include "views/Threads.h"

namespace passlens::app {

MainWindow::MainWindow(Memory memory, const QString& file) : preferences_(memory) {
  if (!file.isEmpty()) document_.open(file);
  views::applyTheme(preferences_.value("dark").toBool() ? views::darkTheme() : views::lightTheme());
  setFont(QApplication::font());  // The first window is older than the theme.
  setWindowIcon(views::icon("passlens"));
  resize(kUsualSize.boundedTo(screen()->availableSize()));

  bench_.emplace(*this, document_, preferences_, allPanels(),
                 [memory](const QString& other) { return new MainWindow(memory, other); });
  makeMenus(*bench_);
  bench_->docks().makePanels(*bench_);
  document_.follow(
      this, [this] { showFile(); }, &Document::fileChanged, &Document::editsChanged, &Document::editsSaved);
  document_.follow(this, [this] { showSnapshot(); }, &Document::snapshotChanged);

  connect(&bench_->jobs(), &Jobs::changed, this, [this] {
    if (closesWhenWritten_ && !bench_->jobs().isWriting())
      QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection);
  });
  // The problem may be that the file was not written.
  connect(&document_, &Document::failed, this, [this] {
    if (std::exchange(closesWhenWritten_, false)) statusBar()->clearMessage();
  });
  restoreGeometry(preferences_.value("geometry").toByteArray());
  views::applyStyleSheet();
}

void MainWindow::showFile() {
  const QString& file = document_.file();
  const QString name = QFileInfo(file).fileName() + (document_.members().isEmpty() ? "" : " › " + document_.member());
  setWindowFilePath(file);
  setWindowTitle(file.isEmpty() ? "PassLens" : name + (document_.hasUnsavedEdits() ? "*" : "") + " – PassLens");
}

void MainWindow::showSnapshot() {
  // This reference outlasts those of the panels, so the old stage is freed on another thread.
  views::discard(std::exchange(shown_, document_.snapshot()));
  if (shown_) bench_->docks().suggest(usualPanelFor(*shown_));
}

void MainWindow::closeEvent(QCloseEvent* event) {
  closesWhenWritten_ = bench_->jobs().isWriting();
  if (closesWhenWritten_) {
    statusBar()->showMessage("The window will close when the file has been written.");
    return event->ignore();
  }
  if (!document_.closeUnlessKept([this] { QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection); }))
    return event->ignore();
  preferences_.setValue("geometry", saveGeometry());
  bench_->jobs().cancelAll();
}

void MainWindow::mousePressEvent(QMouseEvent* event) {
  if (event->button() == Qt::BackButton) document_.revisit(-1);
  if (event->button() == Qt::ForwardButton) document_.revisit(1);
}

}  // namespace passlens::app
