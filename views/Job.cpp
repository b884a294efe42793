#include "views/Job.h"

#include <QPointer>

#include "views/Threads.h"

namespace passlens::views {

Job::Job(QObject* parent, QString activity) : QObject(parent), activity_(std::move(activity)) {
  pool_.setMaxThreadCount(1);
}

Job::~Job() {
  stop_.request_stop();
  waitFor(pool_);
}

void Job::start(Work work) {
  stop_.request_stop();
  stop_ = {};
  setBusy(true);
  runIn(pool_, [this, work = std::move(work), stop = stop_.get_token()] {
    if (stop.stop_requested()) return;
    Finish finish;
    try {
      finish = work(stop);
    } catch (const std::exception& error) {
      finish = [this, message = QString::fromUtf8(error.what())] { Q_EMIT failed(message); };
    }
    if (stop.stop_requested()) return;  // What nobody wants is freed here, and not on the GUI thread.
    tell(stop, [this, finish = std::move(finish)] { end(finish); });
  });
}

void Job::tell(const std::stop_token& stop, std::function<void()> show) {
  post(this, [stop, show = std::move(show)] {
    if (!stop.stop_requested()) show();
  });
}

void Job::end(const Finish& finish) {
  const QPointer<Job> self(this);
  busy_ = false;
  try {
    finish();
  } catch (const std::exception& error) {
    if (self) Q_EMIT failed(QString::fromUtf8(error.what()));
  }
  if (self) Q_EMIT busyChanged();
}

void Job::cancel() {
  stop_.request_stop();
  setBusy(false);
}

void Job::setBusy(bool busy) {
  if (std::exchange(busy_, busy) != busy) Q_EMIT busyChanged();
}

}  // namespace passlens::views
