#pragma once

#include "views/Job.h"
#include "views/graph/Canvas.h"

class QLabel;
class QLineEdit;
class QMenu;

namespace passlens::views {

/// Lights the cards of a canvas that match what is typed, and counts them.
class SearchBox : public QWidget {
  Q_OBJECT

public:
  explicit SearchBox(Canvas& canvas);

  void setQuery(const QString& query);
  /// For when the canvas has another scene.
  void refresh() { find(false); }
  void fillMenu(QMenu& menu);

Q_SIGNALS:
  void queryChanged();
  void matchChosen(const passlens::Location& where);

private:
  void find(bool reveal);
  /// Chooses the match that follows or precedes the selection.
  void chooseMatch(bool forwards);

  Canvas& canvas_;
  QLineEdit* query_;
  QLabel* count_;
  std::vector<EntityRef> matches_;
  Job job_{this, "Searching"};
};

}  // namespace passlens::views
