#pragma once

#include "views/panels/Inspector.h"

class QPlainTextEdit;

namespace passlens::views {

/// What each back end would make of the selected instruction, side by side.
class BackendsPanel : public LazyPanel {
public:
  BackendsPanel();

  /// The snapshot may be null.
  void show(engine::SharedSnapshot snapshot, const Location& selection, const runtime::BackendOptions& options);

private:
  void refresh() override;
  void showMessage(const QString& message);

  engine::SharedSnapshot snapshot_;
  Location selection_;
  runtime::BackendOptions options_;
  QList<PageView*> pages_;
  QPlainTextEdit* source_;
  QWidget* columns_;
  QLabel* message_;
  Job job_{this, "Comparing kernels"};
};

}  // namespace passlens::views
