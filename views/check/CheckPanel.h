#pragma once

#include <QWidget>

#include "engine/check/Gate.h"

class QLabel;
class QPushButton;
class QTreeWidget;
class QTreeWidgetItem;

namespace passlens::views {

/// The results of `check` as they arrive: a row for each model, failures first, with its checks below it.
class CheckPanel : public QWidget {
  Q_OBJECT

public:
  CheckPanel();

  /// Clears the results.
  void begin();
  void add(const engine::check::ModelResult& result, std::size_t done, std::size_t total);
  void end(const QString& summary, bool isComplete);

Q_SIGNALS:
  void cancelRequested();
  void repeatRequested();
  void saveRequested();
  void openRequested(const QString& file);

protected:
  void changeEvent(QEvent* event) override;

private:
  void open(const QTreeWidgetItem* item);
  void setRunning(bool isRunning);

  QTreeWidget* tree_;
  QLabel* summary_;
  QPushButton *open_, *save_, *repeat_, *cancel_;
  int failures_ = 0;
};

}  // namespace passlens::views
