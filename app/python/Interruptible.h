#pragma once

#include <stop_token>

#include <nanobind/nanobind.h>

#include "core/support/Error.h"

namespace passlens::app::python {

/// Python acts on Ctrl+C only between its own instructions. While one of these lives on Python's main thread, the
/// signal also asks the engine to stop. Make and destroy it with the GIL held.
class CtrlCWatch {
public:
  CtrlCWatch();
  CtrlCWatch(const CtrlCWatch&) = delete;
  CtrlCWatch& operator=(const CtrlCWatch&) = delete;
  ~CtrlCWatch();

  const std::stop_token& stop() const { return stop_; }

private:
  std::stop_token stop_;
  bool hasInstalledHandler_ = false;
};

/// Throws what Python's signal handlers raise, which for Ctrl+C is KeyboardInterrupt.
void runPythonsSignalHandlers();

/// Calls work(stop) without the GIL.
template <class Work>
auto interruptibly(const Work& work) try {
  const CtrlCWatch watch;
  runPythonsSignalHandlers();
  const nanobind::gil_scoped_release released;
  return work(watch.stop());
} catch (const Error&) {
  // Ctrl+C also reaches a target's process, and the engine may tell of its end before it sees the request to stop.
  runPythonsSignalHandlers();
  throw;
}

}  // namespace passlens::app::python
