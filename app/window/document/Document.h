#pragma once

#include <QFileSystemWatcher>
#include <QTimer>

#include "app/window/document/Settings.h"
#include "engine/bisect/ValueCheck.h"
#include "engine/edit/Edits.h"
#include "engine/inputs/LazyInputs.h"
#include "views/Job.h"
#include "views/panels/RunReport.h"

namespace passlens::app {

/// One open model: its edits and its timeline, the step and the selection that all views share, and its last run.
/// Every request returns at once, and a signal tells of the outcome.
class Document : public QObject {
  Q_OBJECT

public:
  using SharedInputs = std::shared_ptr<const engine::LazyInputs>;

  /// Says whether edits that are not saved may go. If it has them saved first, it says no, and calls `retry`
  /// afterwards.
  using EditsQuestion = std::function<bool(const std::function<void()>& retry)>;

  static constexpr const char* kRunningPasses = "Running passes";

  explicit Document(QObject* parent);

  /// `member` picks a model in a container. If the file cannot be opened, the model that was open stays.
  /// Like all that would lose edits, it asks first.
  void open(const QString& file, const QString& member = {});
  /// Its pipeline is the pass that it is named after, following any that a line `// before: PIPELINE` names.
  void openExample(const QString& file);
  /// Makes the edits again, and keeps the step and the selection where it can.
  void reload();
  void close();
  /// False if the user keeps the model open. `retry` is as for an EditsQuestion.
  bool closeUnlessKept(const std::function<void()>& retry);
  void setPipeline(const QString& pipeline);
  /// Sets it, and goes to its last stage once that is there.
  void showEndOf(const QString& pipeline);
  /// Goes to the last stage, once that is there.
  void showEnd();
  /// Recomputes what the change calls for. If it throws, nothing changes and the user is told.
  void change(const SettingsChange& apply);
  /// A step past the end of the timeline goes to its last stage.
  void goTo(engine::Moment step);
  /// A location without an entity selects nothing in its module.
  void select(const Location& where);
  /// Moves through the earlier selections: -1 back, 1 forward.
  void revisit(int direction);
  /// Takes the back ends of operators from one of onert's .part files.
  void loadPartition(const QString& file);
  /// For the panel in which the user chooses the inputs.
  void setRequestSource(std::function<engine::RunRequest()> source) { requestSource_ = std::move(source); }
  /// Hands that panel a file or a number for the next input.
  void offerInput(const QString& file) { Q_EMIT inputOffered(file); }
  /// Runs the current stage on runRequest(). The stage is first computed anew if the inputs call for that.
  void run();
  /// Goes to the first rewrite that moves the outputs for the request's inputs, if one does.
  void checkValues(const engine::RunRequest& request);
  /// Goes to the next breakpoint, or else to the last stage. The request is for a breakpoint on a mismatch.
  void resume(const engine::RunRequest& request);
  /// Stops opening, passes and running.
  void cancel();
  void saveStage(const QString& file);
  /// Only for the user to ask: a save outlasts a reload, and the closing of its model.
  void cancelSaving() { saveJob_.cancel(); }

  // Edits are the first stages of the timeline, and the pipeline starts from the last of them.
  /// Goes to its stage, or else editRefused() tells why not.
  void edit(const engine::EditRequest& request, bool checksShapes = true);
  void undoEdit();
  void redoEdit();
  void cancelEditing() { editJob_.cancel(); }
  /// Saves the model with all its edits, and none of the pipeline. `then` is called only if that succeeds.
  void saveEdits(const QString& file, const std::function<void()>& then = {});
  void setEditsQuestion(EditsQuestion question) { editsQuestion_ = std::move(question); }
  const std::vector<engine::EditRequest>& edits() const { return edits_; }
  /// The last is the next to be redone.
  const std::vector<engine::EditRequest>& undoneEdits() const { return undoneEdits_; }
  bool hasUnsavedEdits() const { return !edits_.empty() && edits_ != savedEdits_; }
  bool canEdit() const { return !file_.isEmpty() && !openJob_.isBusy() && !editJob_.isBusy() && !saveJob_.isBusy(); }

  /// Calls `show` now, and after each of these signals for as long as `view` lives.
  template <class Show, class... Changes>
  void follow(const QObject* view, const Show& show, Changes... changes) const {
    (connect(this, changes, view, show), ...);
    show();
  }

  const QString& file() const { return file_; }
  const QString& member() const { return member_; }
  const QStringList& members() const { return members_; }
  const QString& pipeline() const { return pipeline_; }
  const Settings& settings() const { return settings_; }
  /// Null while nothing is open, as is the snapshot.
  const engine::Timeline* timeline() const { return timeline_.get(); }
  /// The step last asked for, which the snapshot may not have reached yet.
  engine::Moment step() const { return step_; }
  const engine::SharedSnapshot& snapshot() const { return snapshot_; }
  const Location& selection() const { return history_[visit_]; }
  /// The instruction that is selected, holds the selection or computes it, with its module. Both may be null.
  std::pair<const Module*, InstrId> selectedInstr() const;
  /// The inputs and options that the user has chosen. Throws InvalidInput if they make no sense.
  engine::RunRequest runRequest() const;
  /// Those of the last request again, if it had the same sources. If they are given, they are the samples of passes.
  SharedInputs inputsFor(const engine::RunRequest& request);
  const std::shared_ptr<const views::RunReport>& lastRun() const { return lastRun_; }
  /// The request's options, with the back ends of the settings.
  engine::RunOptions runOptions(const engine::RunRequest& request) const;
  bool canRevisit(int direction) const { return visit_ + direction < history_.size(); }
  bool canCancel() const {
    return openJob_.isBusy() || pipelineJob_.isBusy() || runJob_.isBusy() || debugJob_.isBusy() || saveJob_.isBusy() ||
           editJob_.isBusy() || profileJob_.isBusy();
  }

Q_SIGNALS:
  /// Another model is open, or none.
  void fileChanged();
  /// Follows fileChanged(), unless the file is the one that was open before.
  void anotherFileOpened();
  void pipelineRequested();
  void runRequested();
  void inputOffered(const QString& file);
  void snapshotChanged();
  void selectionChanged();
  void settingsChanged();
  void runChanged();
  /// The last run has got steadier times. Its values are as they were.
  void profileSteadied();
  void runFailed(const QString& message);
  /// An edit was made or undone.
  void editsChanged();
  void editsSaved();
  void editRefused(const QString& message);
  void failed(const QString& message);
  /// Follows failed(), if there is something else that the user can do.
  void remedyOffered(const QString& text, const std::function<void()>& act);
  void noted(const QString& message);

private:
  enum class Opening { Model, Example, Again };
  using MismatchHandler = std::function<void(const engine::ValueCheck&)>;

  void load(const QString& file, const QString& member, Opening opening);
  /// Tells no view, so that a reload leaves them where they were.
  void reset();
  void forgetModel();
  void computeTimeline();
  /// The inputs that passes would be given now. Null if the user gave none.
  SharedInputs samples() const;
  /// Whether a pass of the timeline looked at samples that have been replaced since.
  bool hasOldSamples(const engine::Timeline& timeline) const;
  void adopt(const std::shared_ptr<const engine::Timeline>& timeline);
  /// Loads the inputs, and starts to compute the timeline anew if it is for other shapes or samples.
  void withInputs(views::Job& job, const engine::RunRequest& request,
                  const std::function<void(const SharedInputs&)>& then);
  void withFreshTimeline(const std::function<void()>& then);
  void findMismatch(const engine::RunRequest& request, const MismatchHandler& then);
  void showMismatch(const engine::ValueMismatch& mismatch);
  void showNotJudged(const engine::Verdict& verdict);
  void runWith(engine::RunRequest request, const SharedInputs& inputs);
  void steadyProfile();
  bool mayLoseEdits(const std::function<void()>& retry) const;
  void startEdit(const engine::EditRequest& request, bool checksShapes, const std::function<void()>& record);
  /// The snapshot is of the last stage of a timeline that has only edits.
  void adoptEdits(const engine::SharedSnapshot& snapshot);
  void save(const engine::SharedSnapshot& stage, const QString& file, const std::function<void()>& then);
  void noteSaved(const QString& file, std::span<const engine::EditRequest> included);
  void watchFile();
  QStringList filesRead() const;

  QString opening_;  ///< The name of the file last asked for.
  QString file_;
  QString member_;
  QStringList members_;
  QString pipeline_ = "default";
  bool pipelineWasChosen_ = false;
  Settings settings_;
  std::vector<engine::EditRequest> edits_, undoneEdits_, savedEdits_;
  EditsQuestion editsQuestion_;
  std::shared_ptr<const engine::Timeline> timeline_;
  bool timelineIsStale_ = false;
  engine::Moment step_;
  engine::SharedSnapshot snapshot_;
  std::vector<Location> history_{{ModuleId{0}}};
  std::size_t visit_ = 0;
  std::shared_ptr<const views::RunReport> lastRun_;
  std::function<engine::RunRequest()> requestSource_;
  SharedInputs inputs_;
  SharedInputs timelineSamples_;  ///< For the timeline that was last asked for.
  SharedInputs lastRunInputs_;
  std::shared_ptr<engine::SessionCache> sessions_ = std::make_shared<engine::SessionCache>();
  std::function<void()> waiting_;  ///< For the timeline that is being computed.

  QFileSystemWatcher watcher_;
  QTimer settling_;
  views::Job openJob_{this, "Opening"};
  views::Job pipelineJob_{this, kRunningPasses};
  views::Job stepJob_{this, "Stepping"};
  views::Job runJob_{this, "Running the model"};
  views::Job profileJob_{this, "Steadying the profile"};
  views::Job debugJob_{this, "Checking the rewrites"};
  views::Job editJob_{this, "Editing"};
  views::Job saveJob_{this, "Saving"};
};

}  // namespace passlens::app
