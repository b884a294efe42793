#include "core/support/Bytes.h"

#include <algorithm>
#include <cstdlib>

#include <sys/mman.h>
#include <xxhash.h>

#include "core/support/Error.h"

namespace passlens {
namespace {

/// Faulting in small pages takes longer than reading a file or packing weights into them does.
void preferHugePages([[maybe_unused]] void* first, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, first, size)) madvise(first, size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

Bytes Bytes::copyOfBytes(std::span<const std::byte> bytes) {
  Buffer copy(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return std::move(copy).freeze();
}

Bytes Bytes::slice(std::uint64_t offset, std::uint64_t size) const {
  require(offset <= size_ && size <= size_ - offset, "{} bytes at offset {} lie outside the {} bytes that there are",
          size, offset, size_);
  return {std::shared_ptr<const std::byte>(first_, data() + offset), size};
}

std::uint64_t Bytes::hash() const { return XXH3_64bits(data(), size_); }

bool operator==(const Bytes& a, const Bytes& b) {
  return a.size() == b.size() && (a.data() == b.data() || a.text() == b.text());
}

Buffer::Buffer(std::size_t size) : size_(size) {
  // calloc leaves large blocks untouched until they are used, which aligned_alloc and memset would not.
  std::size_t space = size + kSlack + kAlignment;
  void* block = space > size ? std::calloc(space, 1) : nullptr;
  if (!block) unsupported("there is not enough memory for {} bytes", size);
  preferHugePages(block, space);
  void* aligned = block;
  std::align(kAlignment, size + kSlack, aligned, space);
  first_ = {static_cast<std::byte*>(aligned), [block](std::byte*) { std::free(block); }};
}

}  // namespace passlens
