#include "core/formats/Tail.h"

#include <algorithm>
#include <bit>

#include "core/formats/AppendedZip.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/FlexMap.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::wire {
namespace {

/// The whole numbers in custom options, read as a FlexBuffers map or else as a small C struct.
std::vector<std::uint64_t> numbersIn(std::string_view options) {
  constexpr std::size_t kLargestStruct = 256;
  std::vector<std::uint64_t> numbers;
  if (const std::optional<Attributes> map = decodeFlexMap(options)) {
    for (const auto& [name, value] : map->all()) {
      if (const auto* number = std::get_if<std::int64_t>(&value)) numbers.push_back(*number);
    }
  } else if (options.size() <= kLargestStruct) {
    const Bytes aligned = Bytes::copyOf(options);
    numbers.assign(aligned.as<std::uint32_t>().begin(), aligned.as<std::uint32_t>().end());
  }
  return numbers;
}

/// Numbers that may be offsets into the tail, which PassLens cannot rewrite, each with the name of what holds it.
std::map<std::uint64_t, std::string> possibleOffsets(const passlens::Model& model, std::span<const Trailer> trailers) {
  std::map<std::uint64_t, std::string> offsets;
  if (trailers.empty()) return offsets;
  for (const auto& [name, data] : model.info().metadata) {
    // LiteRT's first NPU compiler wrote its program's offset after this prefix.
    if (data.text().starts_with("<npu_byte_code>")) offsets.emplace(trailers.back().offset, "metadata " + quote(name));
  }
  for (const Module& module : model.modules()) {
    for (const OpId id : module.all<Op>()) {
      const Op& op = module[id];
      if (op.kind != OpKind::Custom || op.attributes.find(kBytecodeAttribute)) continue;
      for (const std::uint64_t number : numbersIn(op.attributes.text("custom_options")))
        offsets.emplace(number, describe(module, parent(module, id)));
    }
  }
  return offsets;
}

}  // namespace

std::uint32_t commonAlignment(std::span<const FileRange> ranges) {
  std::uint64_t bits = kMostAlignment;
  for (const FileRange& range : ranges) bits |= range.offset;
  return ranges.empty() ? 0 : std::max(kBufferAlignment, 1U << std::countr_zero(bits));
}

Leftovers findLeftovers(const Bytes& file, std::uint64_t tablesEnd, std::vector<FileRange> pointedAt) {
  const auto isZero = [&](std::uint64_t from, std::uint64_t to) {
    return file.text().substr(from, to - from).find_first_not_of('\0') == std::string_view::npos;
  };
  // A FlatBuffer is padded to a multiple of 4 bytes.
  std::uint64_t next = std::min<std::uint64_t>(alignUp(tablesEnd, 4), file.size());
  if (!isZero(tablesEnd, next)) next = tablesEnd;

  Leftovers leftovers;
  const auto keepUpTo = [&](std::uint64_t end) { leftovers.trailers.push_back({next, file.slice(next, end - next)}); };
  std::ranges::sort(pointedAt, {}, &FileRange::offset);
  for (const auto& [offset, size] : pointedAt) {
    if (offset > next && !isZero(next, offset)) keepUpTo(offset);
    next = std::max(next, offset + size);
  }
  leftovers.archive = appendedArchive(file.slice(next, file.size() - next));
  const std::uint64_t end = file.size() - leftovers.archive.size();
  const bool isPadding = isZero(next, end) && (!pointedAt.empty() || end - next < kBufferAlignment);
  if (!isPadding) keepUpTo(end);
  return leftovers;
}

void TailWriter::append(std::uint64_t offset, const Bytes& data) {
  parts_.insert(parts_.end(), {passlens::Buffer(offset - end_).freeze(), data});
  end_ = offset + data.size();
}

std::uint64_t TailWriter::add(const Bytes& data, std::uint32_t alignment) {
  const auto [entry, isNew] =
      offsets_.emplace(std::pair(data.data(), data.size()), alignUp(end_, std::max(alignment, kBufferAlignment)));
  if (isNew) append(entry->second, data);
  return entry->second;
}

std::vector<Bytes> TailWriter::finish(const passlens::Model& model) && {
  const std::vector<Trailer>& trailers = extrasOf(model.info()).trailers;
  // XNNPACK reads a little past the end of weights, which must not be the end of a mapped file.
  if (!empty() && trailers.empty()) append(end_ + kBufferAlignment, {});
  const std::map<std::uint64_t, std::string> offsets = possibleOffsets(model, trailers);
  for (const auto& [offset, data] : trailers) {
    const auto pointer = offsets.lower_bound(offset);
    if (pointer == offsets.end() || pointer->first - offset >= data.size()) {
      append(end_ + (offset - end_) % kBufferAlignment, data);  // As well aligned as it was.
      continue;
    }
    // It stays where it was. Only the padding in front of what is pointed at can make way for a longer FlatBuffer.
    const std::uint64_t overlap = end_ - std::min(end_, offset);
    if (end_ > pointer->first || data.text().find_first_not_of('\0') < overlap) {
      unsupported("cannot save the {} bytes at offset {}: they would have to move, but {} seems to point at them",
                  data.size(), offset, pointer->second);
    }
    append(offset + overlap, data.slice(overlap, data.size() - overlap));
  }
  append(end_, archiveAt(model.info().archive, end_));
  return std::move(parts_);
}

}  // namespace passlens::wire
