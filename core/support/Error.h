#pragma once

#include <stdexcept>
#include <stop_token>

#include <fmt/core.h>

namespace passlens {

/// A failure to tell the user about. The text names the cause.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A malformed file, model, tensor or argument.
class InvalidInput : public Error {
public:
  using Error::Error;
};

/// A valid model needs something that PassLens lacks.
class Unsupported : public Error {
public:
  using Error::Error;
};

class Cancelled : public Error {
public:
  Cancelled() : Error("cancelled") {}
};

[[noreturn]] void throwInvalid(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void throwUnsupported(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throwInvalid(format, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throwUnsupported(format, fmt::make_format_args(arguments...));
}

/// Throws InvalidInput unless `condition` holds. The arguments are evaluated either way, so keep them cheap.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    throwInvalid(format, fmt::make_format_args(arguments...));
  }
}

inline void throwIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Cancelled();
}

/// Call in a catch block: throws the same kind of Error again with "context: " in front of its text.
[[noreturn]] void rethrowWithContext(std::string_view context);

}  // namespace passlens
