#pragma once

#include <algorithm>

#include "core/support/Bytes.h"

namespace passlens::passes {

/// Equal for equal bytes. It tells most weights apart without reading more than their start.
inline std::uint64_t sampleHash(const Bytes& data) {
  constexpr std::size_t kSample = 256;
  return data.slice(0, std::min(data.size(), kSample)).hash() ^ data.size();
}

}  // namespace passlens::passes
