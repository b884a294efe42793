#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace passlens {

/// An array that is copied in constant time. Copies share their chunks until one of them edits a chunk.
/// Every index can be read; one that was never edited holds T{}.
template <class T>
class SharedArray {
public:
  /// One past the highest index ever edited.
  std::uint32_t size() const { return size_; }

  const T& operator[](std::uint32_t index) const {
    static const T kUnset{};
    const Chunk* chunk = chunkAt(index / kChunkSize);
    return chunk ? (*chunk)[index % kChunkSize] : kUnset;
  }

  T& edit(std::uint32_t index) {
    Spine& spine = own(spine_);
    if (index / kChunkSize >= spine.size()) spine.resize(index / kChunkSize + 1);
    if (index >= size_) size_ = index + 1;
    return own(spine[index / kChunkSize])[index % kChunkSize];
  }

  /// Whether one is a copy of the other, and neither has been edited since.
  bool isCopyOf(const SharedArray& other) const { return spine_ == other.spine_; }

  /// Calls visit(index) wherever the two differ, without looking into the chunks that they share.
  template <class Visit>
  void forEachDifference(const SharedArray& other, Visit visit) const {
    const std::uint32_t end = size_ > other.size_ ? size_ : other.size_;
    for (std::uint32_t first = 0; first < end; first += kChunkSize) {
      if (chunkAt(first / kChunkSize) == other.chunkAt(first / kChunkSize)) continue;
      for (std::uint32_t index = first; index < first + kChunkSize; ++index) {
        if ((*this)[index] != other[index]) visit(index);
      }
    }
  }

private:
  static constexpr std::uint32_t kChunkSize = 64;
  using Chunk = std::array<T, kChunkSize>;
  using Spine = std::vector<std::shared_ptr<Chunk>>;

  const Chunk* chunkAt(std::uint32_t position) const {
    return spine_ && position < spine_->size() ? (*spine_)[position].get() : nullptr;
  }

  template <class Part>
  static Part& own(std::shared_ptr<Part>& part) {
    if (!part) {
      part = std::make_shared<Part>();
    } else if (part.use_count() > 1) {
      part = std::make_shared<Part>(*part);
    } else {
      // Another thread may just have dropped its copy; its reads must come before our writes.
      std::atomic_thread_fence(std::memory_order_acquire);
#if _GLIBCXX_TSAN
      const std::shared_ptr<Part> counted = part;  // ThreadSanitizer sees no fence, but does see the count drop.
#endif
    }
    return *part;
  }

  std::shared_ptr<Spine> spine_;
  std::uint32_t size_ = 0;
};

}  // namespace passlens
