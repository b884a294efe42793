#pragma once

#include "views/Widgets.h"
#include "views/text/CompareReport.h"

namespace passlens::views {

class HistogramView;
class PageView;
class TablePanel;

/// The ranking of a comparison, beside the causes and histograms of the chosen tensor.
class ComparePanel : public LazyPanel {
  Q_OBJECT

public:
  /// The actions become buttons.
  ComparePanel(QAction* again, QAction* chooseFolder, QAction* dropFolder);

  /// The report may be null.
  void setReport(std::shared_ptr<const compare::CompareReport> report);
  /// In place of the report's own line, until the next report.
  void setStatus(const QString& text);
  void setSelection(const Location& selection);

Q_SIGNALS:
  void selected(const passlens::Location& where);

private:
  void refresh() override;

  std::shared_ptr<const compare::CompareReport> report_;
  Location selection_;
  QLabel* status_;
  TablePanel* ranking_;
  PageView* details_;
  HistogramView* histogram_;
};

}  // namespace passlens::views
