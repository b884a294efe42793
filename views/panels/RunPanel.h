#pragma once

#include "views/Snapshot.h"
#include "views/panels/Inspector.h"
#include "views/panels/RunReport.h"

class QComboBox;
class QFormLayout;
class QLineEdit;
class QPushButton;
class QSpinBox;

namespace passlens::views {

/// Chooses inputs and a back end, and shows what a run gave.
class RunPanel : public LazyPanel {
  Q_OBJECT

public:
  /// The two actions become buttons.
  RunPanel(QAction* run, QAction* cancel);

  /// The snapshot may be null. The choices stay while the model's inputs do.
  void show(SharedSnapshot snapshot);
  /// The report may be null.
  void setReport(std::shared_ptr<const RunReport> report);
  void setProblem(const QString& message);
  void setBackend(BackendKind backend);
  /// Gives the file to the first input that has none, or else to the first.
  void offerInput(const QString& file);

  /// It leaves the back end to the timeline's options. Throws InvalidInput for a field that cannot be read.
  RunRequest request() const;
  PageView& results() const { return *results_; }

Q_SIGNALS:
  void backendChosen(passlens::BackendKind backend);

private:
  struct InputFields {
    QLineEdit* file = nullptr;
    QLineEdit* shape = nullptr;  ///< Only for a dynamic input.
    QLineEdit* mean = nullptr;   ///< Only for one that takes a picture.
    QLineEdit* deviation = nullptr;
  };

  void refresh() override;
  QWidget* fileField(QLineEdit* edit, const QString& filter);
  ModuleId entry() const;
  void listEntries();
  void listInputs();
  void addInput(std::size_t index);

  SharedSnapshot snapshot_;
  std::string interface_;  ///< The signatures and inputs for which the fields were made.
  std::shared_ptr<const RunReport> report_;
  QString problem_;
  std::vector<InputFields> inputs_;

  QComboBox* entries_;
  QComboBox* backend_;
  QSpinBox* threads_;
  QSpinBox* repeat_;
  QLineEdit* labels_;
  QFormLayout* inputForm_;
  QLabel* picture_;
  PageView* results_;
};

}  // namespace passlens::views
