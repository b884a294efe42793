#include "core/formats/Archive.h"

#include <algorithm>
#include <cstring>

#include <zip.h>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Zip openZip(const Bytes& archive) {
  zip_source_t* source =
      archive.empty() ? nullptr : zip_source_buffer_create(archive.data(), archive.size(), 0, nullptr);
  Zip zip(source ? zip_open_from_source(source, ZIP_RDONLY, nullptr) : nullptr, zip_discard);
  if (!zip) zip_source_free(source);
  return zip;
}

template <class T>
std::uint64_t fieldAt(std::string_view bytes, std::size_t offset) {
  T value = 0;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

}  // namespace

std::vector<ArchiveEntry> listArchive(const Bytes& archive) {
  std::vector<ArchiveEntry> entries;
  const Zip zip = openZip(archive);
  for (zip_int64_t i = 0; zip && i < zip_get_num_entries(zip.get(), 0); ++i) {
    zip_stat_t status;
    if (zip_stat_index(zip.get(), i, 0, &status) != 0 || std::string_view(status.name).ends_with('/')) continue;
    entries.push_back({status.name, status.size});
  }
  return entries;
}

ArchiveReader::ArchiveReader(Bytes archive) : archive_(std::move(archive)), zip_(openZip(archive_)) {}

Bytes ArchiveReader::read(const std::string& name, std::uint64_t limit) const {
  zip_stat_t status;
  if (!zip_ || zip_stat(zip_.get(), name.c_str(), 0, &status) != 0) invalid("the zip has no entry {}", quote(name));
  if (status.size > std::max<std::uint64_t>(limit, archive_.size())) {
    invalid("the zip entry {} unpacks to {}; the limit is {}", quote(name), sizeText(status.size), sizeText(limit));
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip_.get(), status.index, 0),
                                                                zip_fclose);
  Buffer content(status.size);
  // The checksum is tested only by a read that meets the end.
  std::byte beyond{};
  if (!file || static_cast<zip_uint64_t>(zip_fread(file.get(), content.data(), status.size)) != status.size ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    invalid("the zip entry {} is damaged or encrypted", quote(name));
  }
  return std::move(content).freeze();
}

// Writers count a zip's offsets either from its own start or from the file's, and libzip does not say where it starts.
Bytes appendedArchive(const Bytes& file) {
  constexpr std::size_t kEndRecord = 22;
  constexpr std::size_t kEntryRecord = 46;
  constexpr std::size_t kEntryOffsetField = 42;
  constexpr std::size_t kDirectoryOffsetField = 16;
  const std::string_view bytes = file.text();
  const std::size_t tail = bytes.size() - std::min(bytes.size(), kEndRecord + UINT16_MAX);
  const std::size_t found = bytes.substr(tail).rfind("PK\5\6");
  const std::size_t end = tail + found;
  if (found == std::string_view::npos || end + kEndRecord > bytes.size()) return {};
  const std::uint64_t directorySize = fieldAt<std::uint32_t>(bytes, end + 12);
  const std::uint64_t directoryOffset = fieldAt<std::uint32_t>(bytes, end + kDirectoryOffsetField);
  if (directorySize == 0 || directorySize + directoryOffset > end) return {};

  std::vector<std::size_t> offsetFields{end + kDirectoryOffsetField};
  std::uint64_t firstOffset = directoryOffset;
  for (std::size_t entry = end - directorySize; entry + kEntryRecord <= end;) {
    if (!bytes.substr(entry).starts_with("PK\1\2")) return {};
    firstOffset =
        std::min(firstOffset, fieldAt<std::uint32_t>(bytes, offsetFields.emplace_back(entry + kEntryOffsetField)));
    entry += kEntryRecord + fieldAt<std::uint16_t>(bytes, entry + 28) + fieldAt<std::uint16_t>(bytes, entry + 30) +
             fieldAt<std::uint16_t>(bytes, entry + 32);
  }

  const std::size_t start = end - directorySize - directoryOffset + firstOffset;
  std::string zip(bytes.substr(start));
  for (const std::size_t field : offsetFields) {
    const auto offset = static_cast<std::uint32_t>(fieldAt<std::uint32_t>(bytes, field) - firstOffset);
    std::memcpy(zip.data() + field - start, &offset, sizeof offset);
  }
  return Bytes::copyOf(zip);
}

}  // namespace passlens
