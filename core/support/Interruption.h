#pragma once

#include <functional>
#include <list>

namespace passlens {

/// For what would outlast the program, such as a draft or a child process. If SIGINT, SIGTERM or SIGHUP comes while
/// this lives, `tidy` runs on another thread, the newest first, and the signal then ends the program. Meanwhile, a
/// thread that makes or destroys one of these waits.
class OnInterrupt {
public:
  explicit OnInterrupt(std::function<void()> tidy);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

private:
  std::list<std::function<void()>>::iterator place_;
};

}  // namespace passlens
