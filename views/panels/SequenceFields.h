#pragma once

#include <QWidget>

#include "core/ir/Model.h"
#include "engine/inputs/Sequence.h"

class QCheckBox;
class QLineEdit;
class QSpinBox;

namespace passlens::views {

/// The Run panel's fields for carrying outputs, and for a language model's prompt.
class SequenceFields : public QWidget {
public:
  SequenceFields();

  /// Shows the fields that suit the model and its entry.
  void offerFor(const Model& model, ModuleId entry);
  /// From the fields that are shown. Throws InvalidInput for a prompt that is not token ids.
  engine::Sequence sequence() const;

private:
  QCheckBox* carry_;
  QLineEdit* prompt_;
  QSpinBox* newTokens_;
};

}  // namespace passlens::views
