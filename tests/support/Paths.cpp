#include "tests/support/Paths.h"

namespace passlens::test {

std::filesystem::path sourcePath(const std::filesystem::path& relative) { return PASSLENS_SOURCE_DIR / relative; }

std::filesystem::path programPath(const std::filesystem::path& name) { return PASSLENS_BIN_DIR / name; }

}  // namespace passlens::test
