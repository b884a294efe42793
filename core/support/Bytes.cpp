#include "core/support/Bytes.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <xxhash.h>

#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/MemoryTally.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

/// Faulting in small pages takes longer than reading a file or packing weights into them does.
void preferHugePages([[maybe_unused]] void* first, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, first, size)) madvise(first, size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

/// The system grants more memory than it has, and ends a process once that is used. So large buffers keep count.
class Reservation {
public:
  explicit Reservation(std::size_t size) : size_(size < kLeastCounted ? 0 : size) {
    if (size_ == 0) return;
    if (size > limits::kBufferBytes)
      unsupported("it needs {} in one piece; the limit for a tensor or an arena is {}", sizeText(size),
                  sizeText(limits::kBufferBytes));
    struct sysinfo machine{};
    sysinfo(&machine);
    const std::uint64_t memory = (std::uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
    if (const std::uint64_t total = reserved += size; total > memory) {
      reserved -= size;
      unsupported("there is not enough memory: it needs {}, and this machine has {}", sizeText(total),
                  sizeText(memory));
    }
  }
  Reservation(Reservation&& other) noexcept : size_(std::exchange(other.size_, 0)) {}
  ~Reservation() {
    if (size_ > 0) reserved -= size_;
  }

private:
  static constexpr std::uint64_t kLeastCounted = 1 << 20;
  static inline std::atomic<std::uint64_t> reserved = 0;

  std::size_t size_;
};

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
  Reservation reservation(size);
  // calloc leaves large blocks untouched until they are used. It clears smaller ones by giving their pages back, and
  // faulting those in again takes longer than memset does.
  constexpr std::size_t kLeastUntouched = 8 << 20;
  std::size_t space = size + kSlack + kAlignment;
  void* block = size < kLeastUntouched ? std::malloc(space) : std::calloc(space, 1);
  if (!block) unsupported("there is not enough memory for {} bytes", size);
  preferHugePages(block, space);
  void* aligned = block;
  std::align(kAlignment, size + kSlack, aligned, space);
  if (size < kLeastUntouched) std::memset(aligned, 0, size + kSlack);
  first_ = {static_cast<std::byte*>(aligned), [block, held = std::move(reservation),
                                               counted = MemoryTally::charge(size)](std::byte*) { std::free(block); }};
}

}  // namespace passlens
