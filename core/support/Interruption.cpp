#include "core/support/Interruption.h"

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include <semaphore.h>

namespace passlens {
namespace {

/// A signal handler may do very little, so it only wakes a thread.
sem_t interrupted;
std::atomic<int> signalReceived = 0;

struct Chores {
  std::mutex mutex;
  std::list<std::function<void()>> list;
};

void onSignal(int number) {
  signalReceived = number;
  sem_post(&interrupted);
}

void tidyWhenInterrupted(Chores* chores) {
  while (sem_wait(&interrupted) != 0) {
  }
  const std::lock_guard lock(chores->mutex);
  for (const std::function<void()>& tidy : chores->list) tidy();
  std::signal(signalReceived, SIG_DFL);
  std::raise(signalReceived);
  std::_Exit(128 + signalReceived);  // The first process of a container is immune to its own signals.
}

Chores& startWatching() {
  auto* chores = new Chores;  // The thread outlives static objects.
  sem_init(&interrupted, 0, 0);
  std::thread(tidyWhenInterrupted, chores).detach();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, or that the host program handles, is left so.
    struct sigaction known{};
    if (sigaction(number, nullptr, &known) == 0 && known.sa_handler == SIG_DFL) std::signal(number, onSignal);
  }
  return *chores;
}

/// Until this is first called there is nothing to tidy, and signals have their usual effect.
Chores& chores() {
  static Chores& all = startWatching();
  return all;
}

}  // namespace

OnInterrupt::OnInterrupt(std::function<void()> tidy) {
  const std::lock_guard lock(chores().mutex);
  place_ = chores().list.insert(chores().list.begin(), std::move(tidy));
}

OnInterrupt::~OnInterrupt() {
  const std::lock_guard lock(chores().mutex);
  chores().list.erase(place_);
}

}  // namespace passlens
