#pragma once

#include <string>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens {

struct ArchiveEntry {
  std::string name;
  std::uint64_t size = 0;
};

/// The files of the zip that ends these bytes; none if there is no zip.
std::vector<ArchiveEntry> listArchive(const Bytes& archive);

/// Throws InvalidInput if the entry is missing or damaged.
Bytes readArchiveEntry(const Bytes& archive, const std::string& name);

/// The zip that is appended to a file, made to stand alone; empty if there is none.
Bytes appendedArchive(const Bytes& file);

}  // namespace passlens
