#include "passes/storage/RangeMaximum.h"

#include <algorithm>
#include <bit>

namespace passlens::passes {

RangeMaximum::RangeMaximum(std::span<const std::int64_t> values)
    : added_(2 * std::bit_ceil(values.size())), largest_(added_.size()) {
  const auto leaves = std::ssize(largest_) / 2;
  std::ranges::copy(values, largest_.begin() + leaves);
  for (auto node = leaves - 1; node > 0; --node) largest_[node] = std::max(largest_[2 * node], largest_[2 * node + 1]);
}

void RangeMaximum::add(Node node, std::size_t begin, std::size_t end, std::int64_t amount) {
  if (end <= node.begin || node.end <= begin) return;
  if (begin <= node.begin && node.end <= end) {
    added_[node.index] += amount;
    largest_[node.index] += amount;
    return;
  }
  add(node.left(), begin, end, amount);
  add(node.right(), begin, end, amount);
  largest_[node.index] = added_[node.index] + std::max(largest_[node.left().index], largest_[node.right().index]);
}

std::int64_t RangeMaximum::maximum(Node node, std::size_t begin, std::size_t end) const {
  if (end <= node.begin || node.end <= begin) return INT64_MIN;
  if (begin <= node.begin && node.end <= end) return largest_[node.index];
  return added_[node.index] + std::max(maximum(node.left(), begin, end), maximum(node.right(), begin, end));
}

}  // namespace passlens::passes
