#pragma once

#include <QDialog>

class QListWidget;

namespace passlens::views {

/// Adds, removes and reorders the passes of a pipeline.
class PipelineEditor : public QDialog {
public:
  /// The pipeline must be valid. `offered` is the pass that Add would take at first.
  PipelineEditor(QWidget* parent, const QString& pipeline, const QString& offered);

  /// Pass ids joined by commas.
  QString pipeline() const;

private:
  void add();
  void shift(int rows);

  QListWidget* known_;
  QListWidget* chosen_;
};

}  // namespace passlens::views
