#pragma once

#include <QStatusBar>

#include "app/window/workbench/Jobs.h"

class QLabel;

namespace passlens::app {

/// Shows the selection, the document's notes, and what takes so long.
class StatusBar : public QStatusBar {
public:
  StatusBar(const Document& document, const Jobs& jobs, QAction* cancel);

private:
  void showActivities(const QStringList& activities);

  QLabel* activities_;
  QWidget* progress_;
  QTimer delay_;
};

}  // namespace passlens::app
