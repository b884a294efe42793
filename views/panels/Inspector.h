#pragma once

#include <QTextBrowser>

#include "engine/timeline/Snapshot.h"
#include "views/Job.h"
#include "views/Widgets.h"

namespace passlens::views {

/// Shows the rich text of a Page and reports the links that are followed.
class PageView : public QTextBrowser {
  Q_OBJECT

public:
  explicit PageView(const QString& name);

Q_SIGNALS:
  void selected(const passlens::Location& where);
  void stepChosen(passlens::engine::Moment step);
};

/// Tells of the selected entity, or of the model if there is none.
class Inspector : public LazyPanel {
public:
  Inspector();

  /// The snapshot may be null.
  void show(engine::SharedSnapshot snapshot, const Location& selection);
  PageView& page() const { return *page_; }

private:
  void refresh() override;

  engine::SharedSnapshot snapshot_;
  Location selection_;
  PageView* page_;
  QString html_;  ///< On view.
  Job job_{this, "Inspecting"};
};

}  // namespace passlens::views
