// Large files are mapped, not read, and guarded against being cut short while they are in use.
#pragma once

#include <filesystem>

#include "core/support/Bytes.h"

namespace passlens {

/// From now on, readFile() maps files from 8 MB up, which saves copying them into fresh memory. It is for a process
/// that ends soon, and so need not outlast a change to its files.
void mapSmallerFilesToo();

bool isWorthMapping(std::size_t size);

/// The whole of an open file. `path` is for messages.
Bytes mapFile(int file, const std::filesystem::path& path);

/// Whether the bytes lie in a mapped file. Like those of a Buffer, they may then be read Buffer::kSlack past their end.
bool isMapped(std::span<const std::byte> bytes);

/// Lets the system take back the memory of bytes in a mapped file. They stay valid: the next read loads them again.
/// It does nothing to any other bytes.
void releaseMappedPages(std::span<const std::byte> bytes);

/// Whether a mapped file that is still in use has been changed or cut short, so that its bytes can no longer be
/// trusted.
bool mappedFileChanged();

}  // namespace passlens
