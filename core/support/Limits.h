#pragma once

#include <cstdint>

// Input beyond these is refused. docs/formats.md lists them for users.
namespace passlens::limits {

constexpr std::size_t kRank = 32;
constexpr std::int64_t kTensorElements = std::int64_t{1} << 36;
constexpr std::uint32_t kEntityId = 1U << 24;
constexpr int kTreeDepth = 256;
constexpr int kCallDepth = 64;
constexpr std::uint64_t kUnpackedBytes = std::uint64_t{4} << 30;

}  // namespace passlens::limits
