// Which model is open in which window: opening, dropping, recent files and closing.
#include <QApplication>
#include <QDropEvent>
#include <QFileDialog>
#include <QImageReader>
#include <QMenu>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QStatusBar>

#include "app/FileDialogs.h"
#include "app/MainWindow.h"
#include "views/panels/RunPanel.h"
#include "views/panels/WelcomePage.h"

namespace passlens::app {
namespace {

constexpr int kMostRecentFiles = 10;
constexpr QPoint kCascade(32, 32);

bool isInputFile(const QString& file) {
  return QStringList{"npy", "npz", "raw"}.contains(QFileInfo(file).suffix()) || QImageReader(file).canRead();
}

QStringList localFilesIn(const QDropEvent& event) {
  QStringList files;
  for (const QUrl& url : event.mimeData()->urls()) {
    if (url.isLocalFile()) files += url.toLocalFile();
  }
  return files;
}

void bringToFront(MainWindow& window) {
  window.setWindowState(window.windowState() & ~Qt::WindowMinimized);
  window.raise();
  window.activateWindow();
}

}  // namespace

QList<MainWindow*> MainWindow::openWindows() {
  QList<MainWindow*> windows;
  for (QWidget* widget : QApplication::topLevelWidgets()) {
    if (auto* window = qobject_cast<MainWindow*>(widget); window && window->isVisible()) windows += window;
  }
  std::ranges::sort(windows, {}, [](MainWindow* window) { return std::pair(window->windowTitle(), window); });
  return windows;
}

void MainWindow::placeAfter(const QWidget& other) {
  setWindowState(Qt::WindowNoState);
  setGeometry(other.normalGeometry().translated(kCascade) & other.screen()->availableGeometry());
}

MainWindow& MainWindow::openWindow(const QString& file) {
  auto* window = new MainWindow(memory_, file);
  window->setAttribute(Qt::WA_DeleteOnClose);
  window->placeAfter(*this);
  window->show();
  return *window;
}

void MainWindow::openFiles(const QStringList& files) {
  if (files.size() > kMostFilesAtOnce)
    return showProblem(QString("At most %1 models can be opened at once.").arg(kMostFilesAtOnce));
  if (files.size() == 1) return document_.open(files[0]);
  const QList<MainWindow*> windows = openWindows();
  bool isFree = document_.file().isEmpty();
  MainWindow* last = this;
  for (const QString& file : files) {
    const auto holder = std::ranges::find(windows, QFileInfo(file).absoluteFilePath(), &QWidget::windowFilePath);
    if (holder != windows.end()) {
      bringToFront(**holder);
    } else if (std::exchange(isFree, false)) {
      document_.open(file);
    } else {
      last = &last->openWindow(file);
    }
  }
}

void MainWindow::chooseModels() {
  const QString folder = QFileInfo(document_.file().isEmpty() ? recentFiles().value(0) : document_.file()).path();
  openFiles(QFileDialog::getOpenFileNames(this, "Open models", folder, kModelFilter));
}

void MainWindow::addWindowList(QMenu* menu) {
  menu->addAction(makeAction("next-window", "&Next window", {Qt::CTRL | Qt::Key_Tab}, [this] {
    const QList<MainWindow*> windows = openWindows();
    bringToFront(*windows.value(windows.indexOf(this) + 1, windows.value(0, this)));
  }));
  connect(menu, &QMenu::aboutToShow, this, [this, menu, fixed = menu->actions().size()] {
    qDeleteAll(menu->actions().mid(fixed));
    for (MainWindow* window : openWindows()) {
      const QFileInfo file(window->windowFilePath());
      const QString text = file.fileName().isEmpty() ? "No model" : file.fileName() + "  –  " + file.dir().dirName();
      QAction* action = menu->addAction(menuText(text), window, [window] { bringToFront(*window); });
      action->setCheckable(true);
      action->setChecked(window == this);
    }
  });
}

QStringList MainWindow::recentFiles() const {
  return memory_ == Memory::Keep ? QSettings().value("recent").toStringList() : QStringList();
}

void MainWindow::setRecentFiles(QStringList files) {
  files.removeDuplicates();
  if (memory_ == Memory::Keep) QSettings().setValue("recent", files.mid(0, kMostRecentFiles));
  if (document_.file().isEmpty()) welcome_->setRecentFiles(recentFiles());
}

void MainWindow::fillRecentMenu(QMenu* menu) {
  menu->clear();
  for (const QString& file : recentFiles())
    menu->addAction(menuText(file), this, [this, file] { document_.open(file); });
  menu->setEnabled(!menu->isEmpty());
  menu->addSeparator();
  menu->addAction("&Clear the list", this, [this] { setRecentFiles({}); });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!localFilesIn(*event).isEmpty()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  QStringList models;
  QStringList inputs;
  for (const QString& file : localFilesIn(*event)) {
    if (document_.timeline() && file.endsWith(".part")) {
      loadPartition(file);
    } else {
      (isInputFile(file) ? inputs : models) += file;
    }
  }
  // With no model to take it, a picture is opened, so that the user is told what is wrong with it.
  if (!models.isEmpty() || !document_.timeline()) return openFiles(models.isEmpty() ? inputs.mid(0, 1) : models);
  for (const QString& file : std::as_const(inputs)) runPanel_->offerInput(file);
  if (!inputs.isEmpty()) run_->trigger();
}

bool MainWindow::isWriting() const {
  return std::ranges::any_of(activities(), [](const QString& activity) {
    return activity.startsWith("Saving") || activity.startsWith("Exporting");
  });
}

void MainWindow::closeEvent(QCloseEvent* event) {
  closesWhenWritten_ = isWriting();
  if (closesWhenWritten_) {
    statusBar()->showMessage("The window will close when the file has been written.");
    return event->ignore();
  }
  if (memory_ == Memory::Keep) QSettings().setValue("geometry", saveGeometry());
  cancelAll();
  document_.close();
}

}  // namespace passlens::app
