// Hands work from one thread to another. ThreadSanitizer cannot see Qt's own locking, but can follow these.
#pragma once

#include <functional>
#include <memory>

class QObject;
class QThreadPool;

namespace passlens::views {

void runIn(QThreadPool& pool, std::function<void()> work);
void waitFor(QThreadPool& pool);

/// From now on the calling thread gets less of a busy processor than the others, which then draw the window sooner.
void giveWayToOtherThreads();

/// Runs in a later event of the receiver's thread, unless the receiver is destroyed first.
void post(QObject* receiver, std::function<void()> work);

/// Lets go of something large on another thread, after all who let go of it during this event. Freeing the stages of a
/// huge model takes long enough to be felt.
void discard(std::shared_ptr<const void> thing);

}  // namespace passlens::views
