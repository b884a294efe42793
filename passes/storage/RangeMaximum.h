#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace passlens::passes {

/// A list of numbers, as a segment tree: adding to a range of them, or finding a range's largest, takes logarithmic
/// time. Ranges include `begin` but not `end`.
class RangeMaximum {
public:
  RangeMaximum() = default;
  explicit RangeMaximum(std::span<const std::int64_t> values);

  void add(std::size_t begin, std::size_t end, std::int64_t amount) { add(root(), begin, end, amount); }
  /// The range must not be empty.
  std::int64_t maximum(std::size_t begin, std::size_t end) const { return maximum(root(), begin, end); }

private:
  /// A node of the tree, and the range that it covers.
  struct Node {
    std::size_t index, begin, end;

    std::size_t middle() const { return (begin + end) / 2; }
    Node left() const { return {2 * index, begin, middle()}; }
    Node right() const { return {2 * index + 1, middle(), end}; }
  };

  Node root() const { return {1, 0, largest_.size() / 2}; }
  void add(Node node, std::size_t begin, std::size_t end, std::int64_t amount);
  std::int64_t maximum(Node node, std::size_t begin, std::size_t end) const;

  std::vector<std::int64_t> added_;    ///< By node: what was added to all of its range at once.
  std::vector<std::int64_t> largest_;  ///< By node: the largest in its range, without what was added to nodes above it.
};

}  // namespace passlens::passes
