#pragma once

#include <filesystem>

namespace passlens::test {

/// A path below the root of the checkout.
std::filesystem::path sourcePath(const std::filesystem::path& relative);

/// A built program, such as "passlens".
std::filesystem::path programPath(const std::filesystem::path& name);

}  // namespace passlens::test
