#include "views/Threads.h"

#include <QCoreApplication>
#include <QThreadPool>
#include <mutex>
#include <utility>

#include <unistd.h>

namespace passlens::views {
namespace {

/// Held while work is handed over, and taken again by whoever receives it.
std::mutex handover;

void passHandover() { const std::lock_guard lock(handover); }

auto received(std::function<void()> work) {
  return [work = std::move(work)]() mutable {
    passHandover();
    std::exchange(work, {})();
    passHandover();
  };
}

}  // namespace

void runIn(QThreadPool& pool, std::function<void()> work) {
  const std::lock_guard lock(handover);
  pool.start(received(std::move(work)));
}

void giveWayToOtherThreads() {
  // On Linux this applies to one thread, and Qt's own priorities do nothing short of starving it.
  constexpr int kNiceness = 8;
  [[maybe_unused]] thread_local const int kOnce = nice(kNiceness);
}

void waitFor(QThreadPool& pool) {
  pool.waitForDone();
  passHandover();
}

void post(QObject* receiver, std::function<void()> work) {
  const std::lock_guard lock(handover);
  QMetaObject::invokeMethod(receiver, received(std::move(work)), Qt::QueuedConnection);
}

void discard(std::shared_ptr<const void> thing) {
  if (!thing) return;
  post(QCoreApplication::instance(),
       [thing = std::move(thing)]() mutable { runIn(*QThreadPool::globalInstance(), [thing = std::move(thing)] {}); });
}

}  // namespace passlens::views
