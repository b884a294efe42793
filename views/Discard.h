#pragma once

#include <QCoreApplication>
#include <QThreadPool>
#include <memory>

namespace passlens::views {

/// Lets go of something large on another thread, after all who let go of it during this event. Freeing the stages of a
/// huge model takes long enough to be felt.
inline void discard(std::shared_ptr<const void> thing) {
  if (!thing) return;
  auto handOver = [thing = std::move(thing)]() mutable {
    QThreadPool::globalInstance()->start([thing = std::move(thing)]() mutable { thing.reset(); });
  };
  QMetaObject::invokeMethod(QCoreApplication::instance(), std::move(handOver), Qt::QueuedConnection);
}

}  // namespace passlens::views
