#pragma once

#include <QFrame>

#include "core/ir/Model.h"

class QComboBox;
class QLabel;

namespace passlens::views {

/// Breadcrumbs for the subgraphs entered so far, and a list of them all. It is hidden if there is only one.
class ModuleBar : public QFrame {
  Q_OBJECT

public:
  ModuleBar();

  void show(const Model& model, ModuleId current);
  void forgetTrail() { trail_.clear(); }

Q_SIGNALS:
  void chosen(passlens::ModuleId module);

private:
  QLabel* crumbs_;
  QComboBox* modules_;
  QStringList listed_;
  std::vector<ModuleId> trail_;
};

}  // namespace passlens::views
