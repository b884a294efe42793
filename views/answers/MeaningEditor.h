#pragma once

#include <QWidget>

#include "engine/answers/Meaning.h"

class QComboBox;
class QMenu;
class QPushButton;

namespace passlens::views {

/// Shows how the outputs are read, and lets the user correct that.
class MeaningEditor : public QWidget {
  Q_OBJECT

public:
  MeaningEditor();

  void setMeaning(const engine::Meaning& meaning, std::size_t outputCount);
  const engine::Correction& correction() const { return correction_; }
  void forgetCorrection() { correction_ = {}; }
  /// Of the button Beside. It is empty until the owner fills it.
  QMenu& besideMenu() const { return *beside_; }

Q_SIGNALS:
  void corrected();

private:
  void makeFields();
  QComboBox* makeField(const engine::MeaningSetting& setting);
  void take(const engine::MeaningSetting& setting, QComboBox& field);

  engine::Meaning meaning_;
  std::size_t outputCount_ = 0;
  engine::Correction correction_;

  QComboBox* kind_;
  QPushButton* opener_;
  QMenu* beside_;
  QWidget* threshold_;  ///< Holds the one field that is always on view.
  QWidget* details_;
  std::vector<std::pair<const engine::MeaningSetting*, QComboBox*>> fields_;
};

}  // namespace passlens::views
