#include "app/window/workbench/Docks.h"

#include <QDockWidget>
#include <QTabWidget>

namespace passlens::app {

Docks::Docks(QMainWindow& window, std::span<const PanelInfo> panels, Preferences preferences)
    : window_(window),
      panels_(panels),
      preferences_(preferences),
      tabs_(new QTabWidget),
      state_(preferences.value("docks").toByteArray()) {
  for (const PanelInfo& panel : panels) {
    if (panel.area != PanelArea::Bottom) addDock(panel.title, panel.area);
  }
  tabs_->setObjectName("panels");
  connect(tabs_, &QTabWidget::tabBarClicked, this, [this] { tabWasChosen_ = true; });
  QDockWidget* bottom = addDock("Panels", PanelArea::Bottom);
  bottom->setWidget(tabs_);
  bottom->setTitleBarWidget(new QWidget);
  window.setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
}

QDockWidget* Docks::addDock(const QString& title, PanelArea area) {
  constexpr std::array kAreas{Qt::LeftDockWidgetArea, Qt::RightDockWidgetArea, Qt::BottomDockWidgetArea};
  auto* dock = new QDockWidget(title);
  dock->setObjectName(title);  // A stored layout knows it by this.
  dock->setFeatures(QDockWidget::DockWidgetMovable | QDockWidget::DockWidgetClosable);
  docks_ += dock;
  usualAreas_ += kAreas[static_cast<int>(area)];
  window_.addDockWidget(usualAreas_.last(), dock);
  dock->hide();
  return dock;
}

void Docks::makePanels(Workbench& bench) {
  for (int side = 0; const PanelInfo& info : panels_) {
    QWidget* panel = byId_[info.id] = info.make(bench);
    if (info.area == PanelArea::Bottom) {
      addTab(panel, info.title);
    } else {
      docks_[side++]->setWidget(panel);
    }
  }
  Q_EMIT panelsAdded();
}

void Docks::addTab(QWidget* panel, const QString& title) {
  tabs_->addTab(panel, title);
  connect(panel, &QWidget::windowTitleChanged, this,
          [this, panel](const QString& text) { tabs_->setTabText(tabs_->indexOf(panel), text); });
}

void Docks::bringToFront(QWidget* panel) {
  if (tabs_->indexOf(panel) >= 0) {
    tabWasChosen_ = true;
    tabs_->setCurrentWidget(panel);
  }
  for (QDockWidget* dock : std::as_const(docks_)) {
    if (areShown_ && dock->isAncestorOf(panel)) dock->show();
  }
}

void Docks::show(const QString& id) {
  if (byId_.contains(id)) bringToFront(byId_[id]);
}

void Docks::showToolPanel(QWidget* panel, const QString& title) {
  if (tabs_->indexOf(panel) < 0) {
    addTab(panel, title);
    Q_EMIT panelsAdded();
  }
  bringToFront(panel);
  docks_.last()->show();  // A tool may need no model.
}

void Docks::makeRoomForTable() {
  const int height = window_.height() * 9 / 20;
  if (docks_.last()->height() < height) window_.resizeDocks({docks_.last()}, {height}, Qt::Vertical);
}

void Docks::suggest(const QString& id) {
  if (!tabWasChosen_) tabs_->setCurrentWidget(byId_.value(id));
}

void Docks::setShown(bool shown) {
  if (std::exchange(areShown_, shown) == shown) return;
  if (shown) {
    if (!window_.restoreState(state_)) resetLayout();
    return;
  }
  state_ = window_.saveState();
  preferences_.setValue("docks", state_);
  for (QDockWidget* dock : std::as_const(docks_)) dock->hide();
}

void Docks::resetLayout() {
  QList<int> widths;
  for (int index = 0; index < docks_.size(); ++index) {
    window_.addDockWidget(usualAreas_[index], docks_[index]);
    docks_[index]->show();
    const bool isLeft = usualAreas_[index] == Qt::LeftDockWidgetArea;
    widths += isLeft ? std::min(290, window_.width() / 5) : std::min(330, window_.width() / 4);
  }
  const qsizetype sides = docks_.size() - 1;
  window_.resizeDocks(docks_.first(sides), widths.first(sides), Qt::Horizontal);
  window_.resizeDocks({docks_.last()}, {std::max(window_.height() / 4, 224)}, Qt::Vertical);
}

}  // namespace passlens::app
