#pragma once

#include <QWidget>

class QLabel;

namespace passlens::app {

/// Tells of a problem, above the graph, until it is dismissed or replaced.
class Banner : public QWidget {
public:
  Banner();

  /// An empty one hides the banner.
  void showMessage(const QString& message);
  QString message() const;

private:
  QLabel* text_;
};

}  // namespace passlens::app
