#pragma once

#include <QWidget>

#include "app/window/workbench/Actions.h"

namespace passlens::app {

/// All the work that a window has running on other threads, and its Cancel action.
class Jobs : public QObject {
  Q_OBJECT

public:
  using Writer = std::function<void(const std::filesystem::path&, const std::stop_token&)>;

  Jobs(QWidget& window, Document& document, Actions& actions);

  /// Cancel stops it, and its failures go to the banner. It must descend from the window.
  void add(views::Job& job);
  /// Lets Cancel stop work whose job is private to a view.
  void addCancellable(std::function<bool()> isBusy, std::function<void()> cancel);
  /// Finds the jobs that have come to descend from the window since the last call.
  void followNewJobs();
  void cancelAll();

  /// Writes the file on another thread, and tells the user. The window waits for that before it closes.
  void exportTo(const QString& file, const Writer& write);

  /// What is still being worked out; empty when all that is on view is complete.
  QStringList activities() const;
  bool isWriting() const;

Q_SIGNALS:
  /// One has started or ended.
  void changed();

private:
  struct Cancellable {
    std::function<bool()> isBusy;
    std::function<void()> cancel;
  };

  QWidget& window_;
  Document& document_;
  std::vector<Cancellable> cancellables_;
  views::Job exportJob_{&window_, "Exporting"};
};

}  // namespace passlens::app
