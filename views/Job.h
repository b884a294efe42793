#pragma once

#include <QObject>
#include <QThreadPool>
#include <functional>
#include <stop_token>

namespace passlens::views {

/// Work off the GUI thread, where the newest request wins: starting again stops the last one and drops its result.
class Job : public QObject {
  Q_OBJECT

public:
  /// Runs on the GUI thread, unless the job was restarted, cancelled or destroyed first. It may do any of those itself.
  using Finish = std::function<void()>;
  /// Runs on another thread, so it may touch only what it captured by value.
  using Work = std::function<Finish(const std::stop_token&)>;

  /// `activity` tells the user what takes so long.
  Job(QObject* parent, QString activity);
  /// Waits for the work to stop.
  ~Job() override;

  void start(Work work);
  void cancel();
  /// For the work, with its own token: runs `show` on the GUI thread, on the same terms as a Finish.
  void tell(const std::stop_token& stop, std::function<void()> show);
  bool isBusy() const { return busy_; }
  const QString& activity() const { return activity_; }

Q_SIGNALS:
  void busyChanged();
  /// The work or its Finish threw.
  void failed(const QString& message);

private:
  void end(const Finish& finish);
  void setBusy(bool busy);

  QString activity_;
  bool busy_ = false;
  std::stop_source stop_;
  QThreadPool pool_;
};

}  // namespace passlens::views
