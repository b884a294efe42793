#pragma once

#include <QDialog>

class QLabel;
class QLineEdit;
class QListWidget;

namespace passlens::views {

/// Adds, removes and reorders the passes of a pipeline, and edits their arguments.
class PipelineEditor : public QDialog {
public:
  /// The pipeline must be valid. `offered` is the pass that Add would take at first.
  PipelineEditor(QWidget* parent, const QString& pipeline, const QString& offered);

  /// Passes with their arguments, joined by commas.
  QString pipeline() const;

private:
  void add();
  void shift(int rows);
  void showArguments();
  /// Gives the current pass what has been typed, or else says what is wrong with it.
  void takeArguments();
  void showFault(const QString& fault);

  QListWidget* known_;
  QListWidget* chosen_;
  QLineEdit* arguments_;
  QLabel* summary_;
  QPushButton* ok_ = nullptr;
};

}  // namespace passlens::views
