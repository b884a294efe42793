#pragma once

#include <QComboBox>

#include "views/Job.h"
#include "views/graph/Canvas.h"

namespace passlens::engine {
struct RunRecord;
}

namespace passlens::views {

/// Chooses what the colours of a canvas show, and works them out.
class ColourBox : public QComboBox {
  Q_OBJECT

public:
  explicit ColourBox(Canvas& canvas);

  /// For when the canvas has another scene. `opened` is the first stage, against which errors are measured.
  void refresh(const Model& opened);
  /// For the colours that need a run. It may be null.
  void setRun(std::shared_ptr<const engine::RunRecord> run);
  /// Offers them in place of any with the same title, and chooses them.
  void setOutside(OutsideColours colours);
  void clearOutside();

  /// Null unless the colour Error has been worked out for this stage and the last run.
  std::shared_ptr<const Amounts> errorsOf(const Model& stage, ModuleId module) const;

  bool isMeasuring() const { return job_.isBusy(); }
  /// Goes back to the colours of the categories, if others are still being worked out.
  void stopMeasuring();

Q_SIGNALS:
  void errorsMeasured();
  void failed(const QString& message);

private:
  /// Ranges and errors take a run of their own, so they are kept while only the folds change.
  struct Measured {
    Model stage;
    ModuleId module;
    std::shared_ptr<const Amounts> amounts;
  };

  std::shared_ptr<const Amounts> known(Measure measure, const Model& stage, ModuleId module) const;
  void recolour();

  Canvas& canvas_;
  Model opened_;
  std::shared_ptr<const engine::RunRecord> run_;
  std::vector<std::shared_ptr<const OutsideColours>> outside_;  ///< The items after those of Measure.
  std::map<Measure, Measured> measured_;                        ///< For the last run.
  Job job_{this, "Measuring"};
};

}  // namespace passlens::views
