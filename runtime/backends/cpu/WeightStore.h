#pragma once

#include <algorithm>

#include "core/support/Bytes.h"

namespace passlens::runtime::cpu {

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

private:
  std::shared_ptr<Buffer> block_ = std::make_shared<Buffer>();
  std::size_t used_ = 0;
};

}  // namespace passlens::runtime::cpu
