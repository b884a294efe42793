#pragma once

#include <QAbstractItemModelTester>
#include <QAction>
#include <QDropEvent>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenuBar>
#include <QMimeData>
#include <QTableView>
#include <QTemporaryDir>
#include <QTest>
#include <QTextBrowser>
#include <QToolButton>

#include "app/window/MainWindow.h"
#include "app/window/panels/PanelRegistry.h"
#include "core/formats/Files.h"
#include "tests/support/Paths.h"
#include "views/QtPaths.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {

/// Drives the real window with the mouse and the keyboard.
class WindowDriver {
protected:
  static constexpr int kPatience = 20'000;

  std::unique_ptr<MainWindow> window_;
  QTemporaryDir folder_;

  static QString sample(const char* name) {
    return views::qt(test::sourcePath("resources/samples").string()) + '/' + name;
  }

  void showNewWindow() {
    window_ = std::make_unique<MainWindow>(MainWindow::Memory::None);
    window_->resize(MainWindow::kUsualSize);
    window_->show();
    QVERIFY(QTest::qWaitForWindowActive(window_.get()));
  }

  Document& document() { return window_->document(); }
  views::Canvas& canvas() { return window_->graph().canvas(); }
  const views::Scene& scene() { return *canvas().scene(); }
  QString textOf(const char* page) { return window_->findChild<QTextBrowser*>(page)->toPlainText(); }
  QTableView& table(const char* name) { return *window_->findChild<QWidget*>(name)->findChild<QTableView*>(); }
  const Module& shown() { return document().snapshot()->model.modules()[0]; }

  /// Puts a tester on the model of each view that has come to be, such as a tool's. The models inside
  /// QTreeWidget and QListWidget are Qt's own, and do not satisfy it.
  void testItemModels() {
    for (const QAbstractItemView* view : window_->findChildren<QAbstractItemView*>()) {
      QAbstractItemModel* model = view->model();
      if (!model || model->inherits("QTreeModel") || model->inherits("QListModel")) continue;
      if (!model->findChild<QAbstractItemModelTester*>()) new QAbstractItemModelTester(model, model);
    }
  }

  void settle() {
    testItemModels();
    QVERIFY(QTest::qWaitFor([&] { return window_->activities().isEmpty(); }, kPatience));
  }

  void open(const QString& file) {
    document().open(file);
    settle();
  }

  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
    QTest::keyClick(QApplication::focusWidget(), key, modifiers);
    settle();
  }

  void click(QWidget* widget, QPoint at = {}) {
    QTest::mouseClick(widget, Qt::LeftButton, {}, at);
    settle();
  }

  QPoint headerOf(int card) {
    return QPointF(canvas().cardRect(card).center().x(), canvas().cardRect(card).top() + 6).toPoint();
  }

  int firstCard(std::string_view title) {
    return *std::ranges::find(scene().cardIndex.all(), title,
                              [&](int card) -> std::string_view { return scene().cards[card].title; });
  }

  void drop(const QString& file) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(file)});
    QDragEnterEvent enter({}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent release({}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window_.get(), &enter);
    QApplication::sendEvent(window_.get(), &release);
    settle();
  }

  QByteArray contentOf(const QString& name) {
    QFile file(folder_.filePath(name));
    return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
  }

  void openText(std::string_view text) {
    writeFile(views::toPath(folder_.filePath("text.coco")), text);
    open(folder_.filePath("text.coco"));
  }

  /// Types into the next modal dialog that opens, and accepts it.
  void answerWith(const QString& text) {
    QTimer::singleShot(0, window_.get(), [text] {
      auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget());
      QVERIFY(dialog);
      dialog->findChild<QLineEdit*>(qobject_cast<QFileDialog*>(dialog) ? "fileNameEdit" : QString())->setText(text);
      dialog->accept();
    });
  }

  /// Opens the menus on the way to an item, each named by the start of its text, and triggers it.
  void trigger(const QStringList& path) {
    QList<QAction*> items = window_->menuBar()->actions();
    for (const QString& name : path) {
      const auto item =
          std::ranges::find_if(items, [&](const QAction* each) { return each->text().remove('&').startsWith(name); });
      QVERIFY2(item != items.end() && (*item)->isEnabled(), qPrintable(name));
      QMenu* menu = (*item)->menu();
      if (!menu) return (*item)->trigger();
      Q_EMIT menu->aboutToShow();
      settle();
      items = menu->actions();
    }
  }

  void choose(const QStringList& path) {
    trigger(path);
    settle();
  }

  /// Of the breakpoints, overrides and so on that are listed below the passes.
  QList<QToolButton*> removeButtons() {
    QList<QToolButton*> buttons = window_->findChild<QWidget*>("settings")->findChildren<QToolButton*>();
    buttons.removeIf([](const QToolButton* button) { return !button->isVisible(); });
    return buttons;
  }

  InstrId selectFirst(std::string_view title) {
    document().select({ModuleId{0}, scene().cards[firstCard(title)].entity});
    settle();
    return document().selection().entity.as<Instr>();
  }
};

}  // namespace passlens::app
