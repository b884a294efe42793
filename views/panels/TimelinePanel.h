#pragma once

#include <QAbstractItemModel>
#include <QWidget>
#include <future>

#include "core/ir/Statistics.h"
#include "engine/timeline/Snapshot.h"
#include "views/Job.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QTreeView;

namespace passlens::views {

/// Passes, each with its rewrites below it.
class TimelineModel : public QAbstractItemModel {
public:
  /// A pass's second line: its time, and what it did to the size of the model.
  static constexpr int kEffectRole = Qt::UserRole;

  /// The timeline may be null.
  void setTimeline(std::shared_ptr<const engine::Timeline> timeline, bool hideIdle);
  /// One for each stage, or none while they are being counted.
  void setStatistics(std::vector<ModelStatistics> statistics);
  engine::Moment stepAt(const QModelIndex& index) const;
  /// Invalid for a hidden pass.
  QModelIndex indexOf(engine::Moment step) const;

  QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
  QModelIndex parent(const QModelIndex& child) const override;
  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;

private:
  QString effectOf(std::size_t stage) const;

  std::shared_ptr<const engine::Timeline> timeline_;
  std::vector<ModelStatistics> statistics_;
  std::vector<std::size_t> stages_;  ///< Those that are listed. A rewrite's index holds its parent's row plus one.
};

class TimelinePanel : public QWidget {
  Q_OBJECT

public:
  /// Something that the user has set, such as a breakpoint, and how to take it back.
  struct Setting {
    QString text;
    std::function<void()> undo;
  };

  /// `steps` become buttons; `hideIdle` is a checkable action.
  TimelinePanel(const QList<QAction*>& steps, QAction* hideIdle);

  /// The snapshot may be null.
  void show(engine::SharedSnapshot snapshot);
  void setPipeline(const QString& pipeline);
  void setSettings(const std::vector<Setting>& settings);
  /// They become a row of buttons.
  void addTools(const QList<QAction*>& actions);
  /// They act on the current step.
  void addContextActions(const QList<QAction*>& actions);

Q_SIGNALS:
  void stepChosen(passlens::engine::Moment step);
  void pipelineChosen(const QString& pipeline);

protected:
  void changeEvent(QEvent* event) override;

private:
  void listPasses();
  void markStep();
  void describeStep();
  void countStages();
  /// They are counted once, by the first job that asks. `model` is the model at that moment.
  std::shared_future<ModelStatistics> statisticsAt(const engine::Moment& moment, const Model& model,
                                                   std::shared_ptr<StatisticsTracker> tracker);

  engine::SharedSnapshot snapshot_;
  bool isFollowing_ = false;
  std::map<std::size_t, std::shared_future<ModelStatistics>> statistics_;  ///< By the number of rewrites so far.
  TimelineModel model_;
  QCheckBox* hideIdle_;
  QComboBox* pipeline_;
  QTreeView* tree_;
  QLabel* note_;
  QWidget* tools_;
  QWidget* settings_;
  Job stagesJob_{this, "Counting"};
  Job job_{this, "Counting"};
};

}  // namespace passlens::views
