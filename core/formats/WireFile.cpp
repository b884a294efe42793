#include "core/formats/WireFile.h"

#include <algorithm>

#include "core/formats/Files.h"
#include "core/support/Text.h"

namespace passlens::wire {
namespace {

constexpr flatbuffers::uoffset_t kMostDepth = 64;

}  // namespace

// A model inside a zip may start anywhere, but tables are read in place. Every table takes at least 4 bytes.
WireFile::WireFile(const Bytes& file, FileFormat format, std::filesystem::path folder, Bytes weights)
    : file_(reinterpret_cast<std::uintptr_t>(file.data()) % 8 == 0 ? file : Bytes::copyOf(file.text())),
      format_(format),
      folder_(std::move(folder)),
      weights_(std::move(weights)),
      verifier_(file_.as<std::uint8_t>().data(), std::min<std::size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                kMostDepth, std::clamp<std::size_t>(file.size() / 4, 1'000'000, 100'000'000)),
      allowance_(file.size() + weights_.size()) {
  require(VerifyModelBuffer(verifier_),
          "the file is cut short or corrupt: it starts as a .{} file, but its tables do not fit into its {} bytes",
          nameOf(format), file.size());
  for (std::size_t i = 0; i < sizeOf(model().external_buffers()); ++i)
    externalBuffers_.emplace(model().external_buffers()->Get(i)->id(), model().external_buffers()->Get(i));
}

std::string WireFile::text(const flatbuffers::String* string) {
  allowance_.spend(string ? string->size() : 0);
  return flatbuffers::GetString(string);
}

Bytes WireFile::inlineBytes(const flatbuffers::Vector<std::uint8_t>* vector) const {
  return sizeOf(vector) ? file_.slice(vector->data() - file_.as<std::uint8_t>().data(), vector->size()) : Bytes();
}

Bytes WireFile::bytesAt(FileRange range, std::vector<FileRange>& found) const {
  const auto [offset, size] = range;
  require(offset <= file_.size() && size <= file_.size() - offset,
          "its {} bytes at offset {} lie beyond the end of the file, which has {}", size, offset, file_.size());
  if (size > 0) found.push_back(range);
  return file_.slice(offset, size);
}

Bytes WireFile::buffer(std::uint32_t index) {
  const std::size_t count = sizeOf(model().buffers());
  if (index == 0 && count == 0) return {};
  require(index < count, "names buffer {}, but there are {}", index, count);
  const wire::Buffer& buffer = *model().buffers()->Get(index);
  if (sizeOf(buffer.data()) || buffer.offset() <= kOffsetPlaceholder) return inlineBytes(buffer.data());
  try {
    return bytesAt({buffer.offset(), buffer.size()}, weightRanges_);
  } catch (const InvalidInput&) {
    rethrowWithContext(fmt::format("buffer {}", index));
  }
}

std::pair<Bytes, std::string> WireFile::externalBuffer(std::uint32_t id) {
  const auto found = externalBuffers_.find(id);
  require(found != externalBuffers_.end(), "names the external buffer {}, which the model does not list", id);
  const ExternalBuffer& entry = *found->second;
  require(entry.file() < sizeOf(model().external_files()), "its external buffer names group {}, but there are {}",
          entry.file(), sizeOf(model().external_files()));
  const Bytes whole =
      weights_.empty() ? externalFile(text(model().external_files()->Get(entry.file())->path())) : weights_;
  const std::string packing = text(entry.packing());
  return {whole.slice(entry.offset(), entry.length()), packing == "unpacked" ? "" : packing};
}

Bytes WireFile::externalFile(const std::string& name) {
  if (folder_.empty()) invalid("its weights are in the file {}, but the model has no folder", quote(name));
  // One file has many spellings, and is read once.
  const std::filesystem::path path = pathWithin(folder_, name);
  if (!externalFiles_.contains(path))
    allowance_.grant(externalFiles_.emplace(path, readFile(path)).first->second.size());
  return externalFiles_[path];
}

Bytes WireFile::aligned(const Bytes& bytes, ElementType type) {
  const std::size_t alignment = std::clamp<std::size_t>(bytesOf(type), 1, 8);
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment == 0) return bytes;
  Bytes& copy = realigned_[{bytes.data(), bytes.size()}];
  if (copy.empty()) {
    allowance_.spend(bytes.size());
    copy = Bytes::copyOf(bytes.text());
  }
  return copy;
}

}  // namespace passlens::wire
