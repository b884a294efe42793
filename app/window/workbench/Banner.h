#pragma once

#include <QWidget>
#include <functional>

class QLabel;
class QPushButton;

namespace passlens::app {

/// Tells of a problem, above the graph, until it is dismissed or replaced.
class Banner : public QWidget {
public:
  Banner();

  /// An empty one hides the banner.
  void showMessage(const QString& message);
  QString message() const;
  /// Puts a button beside the message that is showing.
  void offer(const QString& text, std::function<void()> act);

private:
  QLabel* text_;
  QPushButton* remedy_;
  std::function<void()> act_;
};

}  // namespace passlens::app
