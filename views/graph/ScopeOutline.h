#pragma once

#include <QTreeView>

#include "views/graph/Scene.h"

namespace passlens::views {

class OutlineModel;

/// The scopes of a scene as a tree, with the parameters of each.
class ScopeOutline : public QTreeView {
  Q_OBJECT

public:
  ScopeOutline();

  /// It is empty unless the scene is folded by scope. The scene may be null.
  void setScene(const std::shared_ptr<const Scene>& scene);
  /// Marks it and brings it into view. -1 marks none.
  void showScope(int scope);

Q_SIGNALS:
  void chosen(int scope);
  void closed(int scope);

private:
  void choose(const QModelIndex& index);

  OutlineModel* model_;
};

}  // namespace passlens::views
