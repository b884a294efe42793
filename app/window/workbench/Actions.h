#pragma once

#include <QAction>

#include "app/window/document/Document.h"

namespace passlens::app {

/// So that an ampersand is shown as one.
inline QString menuText(QString text) { return text.replace('&', "&&"); }

/// A window's actions. Menus make them, and panels that show one as a button find it here by its name.
class Actions : public QObject {
public:
  using Act = std::function<void()>;

  Actions(QWidget& window, const Document& document);

  /// Without `isEnabled` it is always enabled.
  QAction* add(const char* name, const QString& text, const QList<QKeySequence>& keys, const Act& act,
               const std::function<bool()>& isEnabled = {});
  /// One that is enabled while a model is open.
  QAction* addForModel(const char* name, const QString& text, const QList<QKeySequence>& keys, const Act& act);
  /// Throws std::logic_error if there is none.
  QAction* named(const char* name) const;
  QList<QAction*> allNamed(std::initializer_list<const char*> names) const;

  /// For an action's text or tick. It is called whenever the document changes, and when a job starts or ends.
  void onUpdate(Act update) { updaters_.push_back(std::move(update)); }
  void update() const;

private:
  QWidget& window_;
  const Document& document_;
  QHash<QString, QAction*> byName_;
  std::vector<Act> updaters_;
};

}  // namespace passlens::app
