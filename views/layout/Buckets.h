#pragma once

#include <numeric>
#include <span>
#include <vector>

namespace passlens::views::layout {

/// The numbers from 0 up to some count, sorted into buckets that lie in one array: say, links by the node they enter.
class Buckets {
public:
  Buckets() = default;

  /// bucketOf(item) is below `buckets`, or negative to leave the item out.
  template <class BucketOf>
  Buckets(std::size_t buckets, std::size_t items, BucketOf bucketOf) : starts_(buckets + 1) {
    for (int item = 0; item < static_cast<int>(items); ++item) {
      if (const int bucket = bucketOf(item); bucket >= 0) ++starts_[bucket];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_.resize(starts_.back());
    for (int item = static_cast<int>(items); item-- > 0;) {
      if (const int bucket = bucketOf(item); bucket >= 0) items_[--starts_[bucket]] = item;
    }
  }

  /// In ascending order.
  std::span<const int> operator[](int bucket) const {
    return {items_.data() + starts_[bucket], items_.data() + starts_[bucket + 1]};
  }
  /// Bucket after bucket.
  std::span<const int> all() const { return items_; }

private:
  std::vector<int> starts_;
  std::vector<int> items_;
};

}  // namespace passlens::views::layout
