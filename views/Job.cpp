#include "views/Job.h"

#include <QPointer>

namespace passlens::views {

Job::Job(QObject* parent, QString activity) : QObject(parent), activity_(std::move(activity)) {
  pool_.setMaxThreadCount(1);
}

Job::~Job() {
  stop_.request_stop();
  pool_.waitForDone();
}

void Job::start(Work work) {
  stop_.request_stop();
  stop_ = {};
  setBusy(true);
  pool_.start([this, work = std::move(work), stop = stop_.get_token()] {
    if (stop.stop_requested()) return;
    Finish finish;
    try {
      finish = work(stop);
    } catch (const std::exception& error) {
      finish = [this, message = QString::fromUtf8(error.what())] { Q_EMIT failed(message); };
    }
    if (stop.stop_requested()) return;  // What nobody wants is freed here, and not on the GUI thread.
    auto deliver = [this, finish = std::move(finish), stop] {
      if (!stop.stop_requested()) end(finish);
    };
    QMetaObject::invokeMethod(this, std::move(deliver), Qt::QueuedConnection);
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
