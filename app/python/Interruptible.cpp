#include "app/python/Interruptible.h"

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

namespace passlens::app::python {
namespace {

/// A signal handler may do very little, so it only wakes a thread. The calls are numbered, so that a thread that
/// wakes late does not stop the next one.
struct Relay {
  sem_t woken{};
  std::atomic<std::uint64_t> interruptedCall = 0;
  std::atomic<std::uint64_t> currentCall = 0;
  std::mutex mutex;
  std::stop_source source;
  struct sigaction pythons{};
  bool isWatching = false;
  const pthread_t mainThread = pthread_self();

  Relay() {
    sem_init(&woken, 0, 0);
    std::thread(&Relay::passOnSignals, this).detach();
  }

  void passOnSignals() {
    while (true) {
      if (sem_wait(&woken) != 0) continue;
      const std::scoped_lock lock(mutex);
      if (interruptedCall == currentCall) source.request_stop();
    }
  }
};

/// It is never destroyed, since its thread outlives static objects.
Relay* relay = nullptr;

void onCtrlC(int number) {
  relay->pythons.sa_handler(number);
  relay->interruptedCall = relay->currentCall.load();
  sem_post(&relay->woken);
}

/// A forked process has none of the threads.
void forgetRelay() {
  if (relay && relay->isWatching) sigaction(SIGINT, &relay->pythons, nullptr);
  relay = nullptr;
}

/// Only there does Python run signal handlers.
bool isMainThread() { return relay ? pthread_equal(pthread_self(), relay->mainThread) != 0 : gettid() == getpid(); }

}  // namespace

CtrlCWatch::CtrlCWatch() {
  if (!isMainThread()) return;
  if (!relay) {
    relay = new Relay;
    pthread_atfork(nullptr, nullptr, forgetRelay);
  }
  // Otherwise this call comes from a metric, within another call.
  if (!relay->isWatching) {
    struct sigaction action{};
    sigaction(SIGINT, nullptr, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || (action.sa_flags & SA_SIGINFO) != 0) return;
    const std::scoped_lock lock(relay->mutex);
    ++relay->currentCall;
    relay->source = {};
    relay->pythons = action;
    action.sa_handler = onCtrlC;
    sigaction(SIGINT, &action, nullptr);
    relay->isWatching = hasInstalledHandler_ = true;
  }
  stop_ = relay->source.get_token();
}

CtrlCWatch::~CtrlCWatch() {
  if (!hasInstalledHandler_ || !relay) return;
  struct sigaction found{};
  sigaction(SIGINT, &relay->pythons, &found);
  if (found.sa_handler != onCtrlC) sigaction(SIGINT, &found, nullptr);  // A metric has set a handler of its own.
  relay->isWatching = false;
}

void runPythonsSignalHandlers() {
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace passlens::app::python
