#pragma once

#include <QAction>
#include <QDropEvent>
#include <QMenuBar>
#include <QMimeData>
#include <QTableView>
#include <QTemporaryDir>
#include <QTest>
#include <QTextBrowser>
#include <QToolButton>

#include "app/MainWindow.h"
#include "core/formats/Files.h"
#include "tests/support/Paths.h"
#include "views/Paths.h"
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

  void settle() {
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

  void openText(std::string_view text) {
    writeFile(views::toPath(folder_.filePath("text.coco")), text);
    open(folder_.filePath("text.coco"));
  }

  /// Opens the menus on the way to an item, each named by the start of its text, and triggers it.
  void choose(const QStringList& path) {
    QList<QAction*> items = window_->menuBar()->actions();
    for (const QString& name : path) {
      const auto item =
          std::ranges::find_if(items, [&](const QAction* each) { return each->text().remove('&').startsWith(name); });
      QVERIFY2(item != items.end() && (*item)->isEnabled(), qPrintable(name));
      QMenu* menu = (*item)->menu();
      menu ? Q_EMIT menu->aboutToShow() : (*item)->trigger();
      settle();
      if (menu) items = menu->actions();
    }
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
