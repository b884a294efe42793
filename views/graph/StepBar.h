#pragma once

#include <QFrame>

#include "views/graph/Canvas.h"

class QLabel;

namespace passlens::views {

/// Says what the step on view did, and walks through the cards that it changed.
class StepBar : public QFrame {
  Q_OBJECT

public:
  /// `before` has a scene only side by side, and then the removed cards are there.
  StepBar(Canvas& after, Canvas& before);

  /// The canvases must be showing it already, with or without its diff.
  void show(engine::SharedSnapshot snapshot, bool isDiffDrawn);
  /// Pans to the first change, unless one is in view or the user has switched that off.
  void followChanges();

  QList<QAction*> menuActions() const { return {next_, previous_, showChanges_, followChanges_, sideBySide_}; }
  bool showsChanges() const;
  bool isSideBySide() const;
  void setSideBySide(bool sideBySide);

Q_SIGNALS:
  /// The diff is to be drawn in another way.
  void styleChanged();
  void changeChosen(const passlens::Location& where);

protected:
  void changeEvent(QEvent* event) override;

private:
  struct Change {
    Canvas* canvas;
    int index;

    const Card& card() const { return canvas->scene()->cards[index]; }
  };

  /// From the top down.
  std::vector<Change> changes() const;
  void chooseChange(bool forwards);
  void describe();

  Canvas& after_;
  Canvas& before_;
  engine::SharedSnapshot snapshot_;
  bool isDiffDrawn_ = false;
  QAction* next_;
  QAction* previous_;
  QAction* showChanges_;
  QAction* followChanges_;
  QAction* sideBySide_;
  QLabel* title_;
  QLabel* summary_;
  QLabel* counts_;
};

}  // namespace passlens::views
