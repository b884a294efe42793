#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace passlens {

/// Immutable shared bytes. Copies and slices refer to the same memory, which lives as long as any of them.
class Bytes {
public:
  Bytes() = default;
  Bytes(std::shared_ptr<const std::byte> first, std::size_t size) : first_(std::move(first)), size_(size) {}

  /// Copies any contiguous range of plain values.
  template <class Range>
  static Bytes copyOf(const Range& values) {
    return copyOfBytes(std::as_bytes(std::span(values)));
  }

  const std::byte* data() const { return first_.get(); }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data()), size_ / sizeof(T)};
  }

  /// Throws InvalidInput if the range does not lie inside.
  Bytes slice(std::uint64_t offset, std::uint64_t size) const;
  std::uint64_t hash() const;

  /// Compares contents.
  friend bool operator==(const Bytes& a, const Bytes& b);

private:
  static Bytes copyOfBytes(std::span<const std::byte> bytes);

  std::shared_ptr<const std::byte> first_;
  std::size_t size_ = 0;
};

/// Writable zero-filled memory, aligned for vector loads, which may read up to kSlack bytes past its end.
class Buffer {
public:
  static constexpr std::size_t kAlignment = 64;
  static constexpr std::size_t kSlack = 64;

  Buffer() = default;
  /// Throws Unsupported if that much memory cannot be had.
  explicit Buffer(std::size_t size);

  std::byte* data() const { return first_.get(); }
  std::size_t size() const { return size_; }
  template <class T = std::byte>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), size_ / sizeof(T)};
  }

  Bytes freeze() && { return {std::move(first_), size_}; }

private:
  std::shared_ptr<std::byte> first_;
  std::size_t size_ = 0;
};

constexpr std::uint64_t alignUp(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

}  // namespace passlens
