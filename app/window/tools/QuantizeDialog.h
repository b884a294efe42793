#pragma once

#include <QDialog>

#include "engine/quantize/Quantize.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;

namespace passlens::views {
class PathField;
}

namespace passlens::app {

/// Asks what `--batch quantize` takes as options.
class QuantizeDialog : public QDialog {
public:
  /// Completes a request that has its model. It reads files, so it is for another thread, and may throw InvalidInput.
  using Completion = std::function<void(engine::quantize::QuantizeRequest&)>;

  explicit QuantizeDialog(QWidget* parent);

  void setTarget(const std::optional<engine::Target>& target);
  Completion completion() const;

private:
  views::PathField* inputs_;
  views::PathField* startFrom_;
  views::PathField* recipe_;
  QLineEdit* size_;
  QLineEdit* sqnr_;
  QCheckBox* integersOnly_;
  QComboBox* inputType_;
  QComboBox* outputType_;
  QLabel* target_;
};

}  // namespace passlens::app
