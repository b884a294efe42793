#pragma once

#include "engine/inspect/StageValues.h"
#include "views/Job.h"
#include "views/Widgets.h"
#include "views/panels/TensorPictures.h"

class QCheckBox;
class QListView;
class QSpinBox;
class QTableView;

namespace passlens::views {

/// The values of the selected weight or, once there has been a run, of any tensor of the stage on that run's inputs.
class ValuesPanel : public LazyPanel {
  Q_OBJECT

public:
  ValuesPanel();

  /// Either pointer may be null.
  void show(engine::SharedSnapshot snapshot, const Location& selection, std::shared_ptr<const engine::RunRecord> run);
  bool isReading() const { return job_.isBusy(); }
  void stopReading();

Q_SIGNALS:
  void problemFound(const QString& message);

protected:
  void resizeEvent(QResizeEvent* event) override;

private:
  void makeSheet();
  void refresh() override;
  void showMessage(const QString& message);
  void adopt(const QString& name, const ElementReader& elements, const TensorStatistics& statistics);
  void makeAxisFields();
  void showSlice(const QSpinBox* changed);
  void save();

  Location selection_;
  engine::SharedSnapshot snapshot_;
  std::shared_ptr<const engine::RunRecord> run_;
  std::shared_ptr<engine::StageValues> values_;  ///< Of those two. Only job_ uses it.
  ElementReader elements_{{}, false};
  std::vector<QSpinBox*> axes_;

  SliceModel model_;
  ChannelModel channels_;
  QLabel* message_;
  QLabel* name_;
  QLabel* summary_;
  QLabel* histogram_;
  QLabel* picture_;
  QCheckBox* dequantise_;
  QCheckBox* showChannels_;
  QTableView* table_;
  QListView* sheet_;
  QWidget* axisRow_;
  QWidget* content_;
  Job job_{this, "Reading values"};
  Job saveJob_{this, "Saving"};
};

}  // namespace passlens::views
