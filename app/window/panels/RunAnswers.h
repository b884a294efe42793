#pragma once

#include "app/window/workbench/Workbench.h"
#include "engine/answers/FinishedRun.h"

namespace passlens::views {
class AnswerPictures;
class RunPanel;
}  // namespace passlens::views

namespace passlens::app {

/// Works out what the last run says of its photograph, and what other stages, models and targets say, for the Run
/// panel. A correction of the meaning runs nothing again.
class RunAnswers : public QObject {
public:
  RunAnswers(Workbench& bench, views::RunPanel& panel);

private:
  void fillBesideMenu(QMenu& menu);
  void addNeighbour(engine::Neighbour neighbour);
  void update();
  void show(const std::shared_ptr<const views::AnswerPictures>& pictures);
  void savePicture();

  Workbench& bench_;
  Document& document_;
  views::RunPanel& panel_;
  std::vector<engine::Neighbour> neighbours_;
  std::vector<engine::FinishedRun> runs_;  ///< The last run, and those of the neighbours that have been made since.
  bool hasMadeRoom_ = false;
  views::Job job_{this, "Reading the answer"};
};

}  // namespace passlens::app
