#pragma once

#include "engine/target/TargetReport.h"
#include "views/panels/Inspector.h"

namespace passlens::views {

/// Shows what a target said of the stage on view, under a bar with the given controls.
class TargetPanel : public LazyPanel {
public:
  TargetPanel(QWidget* targetBox, QWidget* float16, QAction* fit, QAction* choosePython);

  void setReport(std::shared_ptr<const engine::TargetReport> report, std::vector<std::string> notes);
  /// In place of a report.
  void setMessage(const QString& text);
  std::array<PageView*, 2> pages() const { return {rejections_, figures_}; }

private:
  void refresh() override;

  std::shared_ptr<const engine::TargetReport> report_;
  std::vector<std::string> notes_;
  QString message_;
  PageView* rejections_ = new PageView("target-rejections");
  PageView* figures_ = new PageView("target-figures");
  QAction* copyResolver_;
};

}  // namespace passlens::views
