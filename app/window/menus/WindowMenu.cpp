#include <QDir>
#include <QDockWidget>

#include "app/window/menus/Menus.h"
#include "views/Theme.h"

namespace passlens::app {
namespace {

void addLayoutActions(QMenu* menu, Workbench& bench) {
  Actions& actions = bench.actions();
  for (const QDockWidget* dock : bench.docks().all()) {
    QAction* toggle = dock->toggleViewAction();
    actions.onUpdate([toggle, &bench] { toggle->setEnabled(bench.document().timeline()); });
    menu->addAction(toggle);
  }
  QMenu* panels = menu->addMenu("&Show a panel");
  for (const PanelInfo& panel : bench.docks().panels()) {
    QAction* show = actions.addForModel((std::string("show-") + panel.id).c_str(), panel.title, {},
                                        [&bench, &panel] { bench.docks().show(panel.id); });
    show->setShortcut(QKeySequence(panel.shortcut));
    panels->addAction(show);
  }
  menu->addAction(
      actions.addForModel("reset-docks", "&Reset the layout", {}, [&bench] { bench.docks().resetLayout(); }));
}

void addThemeAction(QMenu* menu, Workbench& bench) {
  QAction* dark = bench.actions().add("dark", "Dar&k theme", {Qt::CTRL | Qt::Key_T},
                                      [&bench] { bench.setDark(!views::currentTheme().dark); });
  dark->setCheckable(true);
  menu->addAction(dark);
  // Any window can change the theme.
  QObject::connect(menu, &QMenu::aboutToShow, dark, [dark] { dark->setChecked(views::currentTheme().dark); });
}

void addWindowList(QMenu* menu, Workbench& bench) {
  QMainWindow* own = &bench.window();
  menu->addAction(bench.actions().add("next-window", "&Next window", {Qt::CTRL | Qt::Key_Tab}, [own] {
    const QList<QMainWindow*> windows = openWindows();
    bringToFront(*windows.value(windows.indexOf(own) + 1, windows.value(0, own)));
  }));
  QObject::connect(menu, &QMenu::aboutToShow, own, [own, menu, fixed = menu->actions().size()] {
    qDeleteAll(menu->actions().mid(fixed));
    for (QMainWindow* window : openWindows()) {
      const QFileInfo file(window->windowFilePath());
      const QString text = file.fileName().isEmpty() ? "No model" : file.fileName() + "  –  " + file.dir().dirName();
      QAction* action = menu->addAction(menuText(text), window, [window] { bringToFront(*window); });
      action->setCheckable(true);
      action->setChecked(window == own);
    }
  });
}

}  // namespace

void fillWindowMenu(QMenu* menu, Workbench& bench) {
  addLayoutActions(menu, bench);
  menu->addSeparator();
  addThemeAction(menu, bench);
  menu->addSeparator();
  addWindowList(menu, bench);
}

}  // namespace passlens::app
