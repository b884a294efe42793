#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens::runtime::cpu {

/// Constant weights, packed once for all the kernels that want them in this form.
struct SharedWeights {
  std::shared_ptr<std::byte> packed;
  Buffer sums;
  std::vector<Bytes> sources;  ///< While they live, no other constants get their addresses.
};

/// Memory for packed weights, cut from a few large blocks. A block that is no longer used is handed out again, since
/// fresh pages cost more than the packing does.
class WeightStore {
public:
  /// Aligned as a Buffer is, with any contents. It may outlive the store.
  std::shared_ptr<std::byte> take(std::size_t bytes) {
    constexpr std::size_t kLargeBlock = 16 << 20;
    if (block_.use_count() == 1) used_ = 0;
    if (bytes > block_->size() - used_) {
      block_ = std::make_shared<Buffer>(
          alignUp(std::max(bytes, std::min(4 * block_->size(), kLargeBlock)), Buffer::kAlignment));
      used_ = 0;
    }
    std::byte* first = block_->data() + used_;
    used_ += alignUp(bytes, Buffer::kAlignment);
    return {block_, first};
  }

  /// The key holds the addresses of the constants, and all else that the packed bytes depend on.
  std::weak_ptr<const SharedWeights>& shared(const std::vector<std::int64_t>& key) { return shared_[key]; }

private:
  std::map<std::vector<std::int64_t>, std::weak_ptr<const SharedWeights>> shared_;
  std::shared_ptr<Buffer> block_ = std::make_shared<Buffer>();
  std::size_t used_ = 0;
};

}  // namespace passlens::runtime::cpu
