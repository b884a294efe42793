#pragma once

#include <QAbstractItemModel>
#include <QWidget>

#include "views/Job.h"
#include "views/Snapshot.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QTreeView;

namespace passlens::views {

/// Passes, each with its rewrites below it.
class TimelineModel : public QAbstractItemModel {
public:
  /// The timeline may be null.
  void setTimeline(std::shared_ptr<const passes::Timeline> timeline, bool hideIdle);
  Step stepAt(const QModelIndex& index) const;
  /// Invalid for a hidden pass.
  QModelIndex indexOf(Step step) const;

  QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
  QModelIndex parent(const QModelIndex& child) const override;
  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;

private:
  std::shared_ptr<const passes::Timeline> timeline_;
  std::vector<std::size_t> stages_;  ///< Those that are listed. A rewrite's index holds its parent's row plus one.
};

class TimelinePanel : public QWidget {
  Q_OBJECT

public:
  /// `steps` become buttons; `hideIdle` is a checkable action.
  TimelinePanel(const QList<QAction*>& steps, QAction* hideIdle);

  /// The snapshot may be null.
  void show(SharedSnapshot snapshot);
  void setPipeline(const QString& pipeline);

Q_SIGNALS:
  void stepChosen(passlens::views::Step step);
  void pipelineChosen(const QString& pipeline);

private:
  void listPasses();
  void markStep();
  void describeStep();

  SharedSnapshot snapshot_;
  bool isFollowing_ = false;
  TimelineModel model_;
  QCheckBox* hideIdle_;
  QComboBox* pipeline_;
  QTreeView* tree_;
  QLabel* note_;
  Job job_{this, "Counting"};
};

}  // namespace passlens::views
