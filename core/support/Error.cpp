#include "core/support/Error.h"

namespace passlens {

void throwInvalid(fmt::string_view format, fmt::format_args arguments) {
  throw InvalidInput(fmt::vformat(format, arguments));
}

void throwUnsupported(fmt::string_view format, fmt::format_args arguments) {
  throw Unsupported(fmt::vformat(format, arguments));
}

void rethrowWithContext(std::string_view context) {
  try {
    throw;
  } catch (const InvalidInput& error) {
    invalid("{}: {}", context, error.what());
  } catch (const Unsupported& error) {
    unsupported("{}: {}", context, error.what());
  }
}

}  // namespace passlens
