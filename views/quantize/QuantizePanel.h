#pragma once

#include <QWidget>

#include "engine/quantize/Quantize.h"
#include "views/graph/SceneQueries.h"

class QLabel;
class QPushButton;

namespace passlens::views {

class FrontierChart;
class TablePanel;

/// The quantised models that have been made of one source.
struct QuantizedModels {
  struct Version {
    engine::quantize::Candidate candidate;
    std::vector<engine::quantize::Exception> exceptions;
    std::vector<std::string> shortfalls;
    std::optional<engine::quantize::TargetTrial> trial;
  };

  std::shared_ptr<const engine::quantize::Workshop> workshop;
  engine::quantize::Goal goal;
  std::vector<std::string> notes;
  std::vector<std::shared_ptr<const Version>> versions;
  std::vector<std::size_t> visited;  ///< The last is on view.

  const Version& current() const { return *versions[visited.back()]; }
};

/// The chart of their sizes and fidelities, beside the exceptions of the one on view.
class QuantizePanel : public QWidget {
  Q_OBJECT

public:
  QuantizePanel();

  /// Null while there are none.
  void setModels(const QuantizedModels* models);
  /// In place of the summary, until the next models.
  void setActivity(const QString& text);
  TablePanel& exceptions() const { return *exceptions_; }

Q_SIGNALS:
  void versionChosen(std::size_t version);
  void backRequested();
  void goalRequested();
  void saveRequested();
  void recipeRequested();

private:
  QLabel* summary_;
  QLabel* details_;
  FrontierChart* chart_;
  TablePanel* exceptions_;
  QPushButton* back_;
  QList<QPushButton*> saving_;
};

/// The SQNR that the outputs would have if only that operator were int8.
OutsideColours sensitivityColours(const engine::quantize::Choices& choices);

}  // namespace passlens::views
