#pragma once

#include <QObject>

#include "engine/target/Target.h"
#include "views/Job.h"
#include "views/text/CompareReport.h"

class QAction;
class QMenu;

namespace passlens::views {
class ComparePanel;
}

namespace passlens::app {

class Workbench;

/// Compares the stage on view with something else, on the inputs of the Run panel or on a folder of them.
class CompareTool : public QObject {
  Q_OBJECT

public:
  CompareTool(QMenu* menu, Workbench& bench);

  /// The last one for the open model. It may be null.
  const std::shared_ptr<const engine::compare::CompareReport>& report() const { return report_; }

private:
  /// Gives the request its other side. It runs on the job's thread.
  using Completion = std::function<void(engine::compare::CompareRequest&)>;

  void addActions(QMenu* tools);
  void compareWithModel(const QString& file);
  void compareWithBase();
  void compareWithBackend(BackendId backend, bool float16);
  void compareWithTarget(const engine::Target& target);
  void compareWithDump(const QString& path);
  /// Does it now, and again when the user asks.
  void remember(std::function<void()> comparison);
  void setFolder(const QString& folder);
  void start(const Completion& complete);
  void adopt(std::shared_ptr<const engine::compare::CompareReport> report);
  void forget();
  views::ComparePanel& panel();

  Workbench& bench_;
  views::ComparePanel* panel_ = nullptr;
  std::function<void()> last_;
  QString folder_;
  QAction* dropFolder_ = nullptr;
  std::shared_ptr<const engine::compare::CompareReport> report_;
  views::Job job_{this, "Comparing"};
};

}  // namespace passlens::app
