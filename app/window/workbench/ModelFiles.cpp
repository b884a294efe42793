#include "app/window/workbench/ModelFiles.h"

#include <QApplication>
#include <QDropEvent>
#include <QFileDialog>
#include <QImageReader>
#include <QMimeData>
#include <QScreen>

#include "app/window/workbench/FileDialogs.h"

namespace passlens::app {
namespace {

constexpr int kMostRecentFiles = 10;
constexpr QPoint kCascade(32, 32);

bool isInputFile(const QString& file) {
  return QStringList{"npy", "npz", "raw", "wav", "flac"}.contains(QFileInfo(file).suffix().toLower()) ||
         QImageReader(file).canRead();
}

QStringList localFilesIn(const QDropEvent& event) {
  QStringList files;
  for (const QUrl& url : event.mimeData()->urls()) {
    if (url.isLocalFile()) files += url.toLocalFile();
  }
  return files;
}

}  // namespace

void bringToFront(QWidget& window) {
  window.setWindowState(window.windowState() & ~Qt::WindowMinimized);
  window.raise();
  window.activateWindow();
}

QList<QMainWindow*> openWindows() {
  QList<QMainWindow*> windows;
  for (QWidget* widget : QApplication::topLevelWidgets()) {
    if (auto* window = qobject_cast<QMainWindow*>(widget); window && window->isVisible()) windows += window;
  }
  std::ranges::sort(windows, {}, [](QMainWindow* window) { return std::pair(window->windowTitle(), window); });
  return windows;
}

void placeAfter(QWidget& window, const QWidget& other) {
  window.setWindowState(Qt::WindowNoState);
  window.setGeometry(other.normalGeometry().translated(kCascade) & other.screen()->availableGeometry());
}

ModelFiles::ModelFiles(QMainWindow& window, Document& document, Actions& actions, Preferences preferences,
                       WindowMaker makeWindow)
    : window_(window),
      document_(document),
      actions_(actions),
      preferences_(preferences),
      makeWindow_(std::move(makeWindow)) {
  actions.add("open", "&Open…", {QKeySequence::Open}, [this] { choose(); });
  connect(&document, &Document::anotherFileOpened, this,
          [this] { setRecent(QStringList(document_.file()) + recent()); });
  window.setAcceptDrops(true);
  window.installEventFilter(this);
}

QMainWindow& ModelFiles::openWindowAfter(const QWidget& other, const QString& file) {
  QMainWindow* window = makeWindow_(file);
  window->setAttribute(Qt::WA_DeleteOnClose);
  placeAfter(*window, other);
  window->show();
  return *window;
}

void ModelFiles::open(const QStringList& files) {
  if (files.size() > kMostAtOnce) {
    Q_EMIT document_.failed(QString("At most %1 models can be opened at once.").arg(kMostAtOnce));
    return;
  }
  if (files.size() == 1) return document_.open(files[0]);
  const QList<QMainWindow*> windows = openWindows();
  bool isFree = document_.file().isEmpty();
  const QWidget* last = &window_;
  for (const QString& file : files) {
    const auto holder = std::ranges::find(windows, QFileInfo(file).absoluteFilePath(), &QWidget::windowFilePath);
    if (holder != windows.end()) {
      bringToFront(**holder);
    } else if (std::exchange(isFree, false)) {
      document_.open(file);
    } else {
      last = &openWindowAfter(*last, file);
    }
  }
}

void ModelFiles::choose() {
  const QString folder = QFileInfo(document_.file().isEmpty() ? recent().value(0) : document_.file()).path();
  open(QFileDialog::getOpenFileNames(&window_, "Open models", folder, kModelFilter));
}

void ModelFiles::setRecent(QStringList files) {
  files.removeDuplicates();
  preferences_.setValue("recent", files.mid(0, kMostRecentFiles));
  Q_EMIT recentChanged();
}

bool ModelFiles::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() != QEvent::DragEnter && event->type() != QEvent::Drop) return false;
  auto& drop = static_cast<QDropEvent&>(*event);
  const QStringList files = localFilesIn(drop);
  if (event->type() == QEvent::Drop) {
    takeDropped(files);
  } else if (!files.isEmpty()) {
    drop.acceptProposedAction();
  }
  return true;
}

void ModelFiles::takeDropped(const QStringList& files) {
  QStringList models;
  QStringList inputs;
  for (const QString& file : files) {
    if (document_.timeline() && file.endsWith(".part")) {
      document_.loadPartition(file);
    } else {
      (isInputFile(file) ? inputs : models) += file;
    }
  }
  // With no model to take it, a picture is opened, so that the user is told what is wrong with it.
  if (!models.isEmpty() || !document_.timeline()) return open(models.isEmpty() ? inputs.mid(0, 1) : models);
  for (const QString& file : std::as_const(inputs)) document_.offerInput(file);
  if (!inputs.isEmpty()) actions_.named("run")->trigger();
}

}  // namespace passlens::app
