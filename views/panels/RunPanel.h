#pragma once

#include "engine/timeline/Snapshot.h"
#include "views/panels/Inspector.h"
#include "views/panels/RunReport.h"

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;
class QPushButton;
class QSpinBox;
class QToolButton;

namespace passlens::views {

class AnswerPictures;
class AnswerView;
class MeaningEditor;
class SequenceFields;

/// Chooses inputs and a back end, and shows what a run gave.
class RunPanel : public LazyPanel {
  Q_OBJECT

public:
  /// The two actions become buttons.
  RunPanel(QAction* run, QAction* cancel);

  /// The snapshot may be null. The choices stay while the model's inputs do.
  void show(engine::SharedSnapshot snapshot);
  /// The report may be null.
  void setReport(std::shared_ptr<const RunReport> report);
  /// What that run says of its photograph. They come a little after the report, and may be null.
  void setAnswers(std::shared_ptr<const AnswerPictures> answers);
  void setProblem(const QString& message);
  void setBackend(BackendId backend);
  /// Gives the file to the first input that has none, or else to the first. A .npz file goes to all the inputs that it
  /// names.
  void offerInput(const QString& file);

  /// It leaves the back end to the timeline's options. Throws InvalidInput for a field that cannot be read.
  engine::RunRequest request() const;
  PageView& results() const { return *results_; }
  MeaningEditor& meaningEditor() const { return *meaning_; }
  AnswerView& answerView() const { return *answers_; }

Q_SIGNALS:
  void backendChosen(passlens::BackendId backend);

protected:
  void resizeEvent(QResizeEvent* event) override;

private:
  /// Inputs that differ only in their numbers share a field, and have their own behind a button.
  struct GroupFields {
    std::vector<std::size_t> positions;
    std::string title;
    QLineEdit* file = nullptr;  ///< Null until its first member has fields.
    QToolButton* opener = nullptr;
    QFormLayout* members = nullptr;
  };

  struct InputFields {
    QLineEdit* file = nullptr;
    QLineEdit* shape = nullptr;  ///< Only for a dynamic input.
    QLineEdit* mean = nullptr;   ///< Only for one that takes a picture.
    QLineEdit* deviation = nullptr;
    QComboBox* resizing = nullptr;
  };

  void refresh() override;
  /// The fields are for its inputs, whichever stage is on view: an outside step may have others.
  const Model& opened() const;
  ModuleId entry() const;
  void listEntries();
  void listInputs();
  /// Makes sure that the first `count` inputs have fields.
  void showInputs(std::size_t count);
  void addInput(std::size_t index);
  void addGroup(GroupFields& group);
  QLineEdit* addFileField(QFormLayout& form, const QString& placeholder);
  /// Gives a .npz file to the inputs that its arrays are named after. False if there are none.
  bool shareOut(const QString& file, bool replaces);

  engine::SharedSnapshot snapshot_;
  std::string interface_;  ///< The signatures and inputs for which the fields were made.
  std::shared_ptr<const RunReport> report_;
  QString problem_;
  std::vector<InputFields> inputs_;
  std::vector<GroupFields> groups_;

  QComboBox* entries_;
  QComboBox* backend_;
  QSpinBox* threads_;
  QSpinBox* repeat_;
  QSpinBox* seed_;
  QCheckBox* keepState_;
  SequenceFields* sequence_;
  QLineEdit* labels_;
  QFormLayout* inputForm_;
  QPushButton* moreInputs_;
  MeaningEditor* meaning_;
  AnswerView* answers_;
  QLabel* picture_;
  PageView* results_;
};

}  // namespace passlens::views
