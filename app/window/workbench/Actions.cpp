#include "app/window/workbench/Actions.h"

#include <QWidget>
#include <stdexcept>

namespace passlens::app {

Actions::Actions(QWidget& window, const Document& document) : window_(window), document_(document) {
  document.follow(
      this, [this] { update(); }, &Document::snapshotChanged, &Document::selectionChanged, &Document::settingsChanged,
      &Document::runChanged);
}

QAction* Actions::add(const char* name, const QString& text, const QList<QKeySequence>& keys, const Act& act,
                      const std::function<bool()>& isEnabled) {
  auto* action = byName_[name] = new QAction(text, &window_);
  action->setObjectName(name);
  action->setShortcuts(keys);
  if (!keys.isEmpty()) action->setToolTip(action->toolTip() + " (" + keys[0].toString(QKeySequence::NativeText) + ')');
  if (act) connect(action, &QAction::triggered, this, act);
  if (isEnabled) onUpdate([action, isEnabled] { action->setEnabled(isEnabled()); });
  return action;
}

QAction* Actions::addForModel(const char* name, const QString& text, const QList<QKeySequence>& keys, const Act& act) {
  return add(name, text, keys, act, [this] { return document_.timeline() != nullptr; });
}

QAction* Actions::named(const char* name) const {
  if (QAction* action = byName_.value(name)) return action;
  throw std::logic_error(std::string("there is no action named ") + name);
}

QList<QAction*> Actions::allNamed(std::initializer_list<const char*> names) const {
  QList<QAction*> actions;
  for (const char* name : names) actions += named(name);
  return actions;
}

void Actions::update() const {
  for (const Act& updater : updaters_) updater();
}

}  // namespace passlens::app
