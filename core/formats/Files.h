#pragma once

#include <filesystem>
#include <stop_token>

#include "core/support/Bytes.h"

namespace passlens {

/// Reads a file under 256 MB and maps a larger one. Throws InvalidInput with the reason.
Bytes readFile(const std::filesystem::path& path);

/// For a name that a model gives: refuses any that leads out of the folder, also through a link.
std::filesystem::path pathWithin(const std::filesystem::path& folder, const std::string& name);

/// Writes the parts one after another, and replaces the file only once all are on disk. Throws InvalidInput and
/// Cancelled.
void writeFile(const std::filesystem::path& path, std::span<const std::string_view> parts,
               const std::stop_token& stop = {});
inline void writeFile(const std::filesystem::path& path, std::string_view content) { writeFile(path, {&content, 1}); }

}  // namespace passlens
