// Input beyond these is refused. docs/formats.md lists them for users.
#pragma once

#include <cstdint>

namespace passlens::limits {

// Models.
constexpr std::size_t kRank = 32;
constexpr std::int64_t kTensorElements = std::int64_t{1} << 36;
constexpr std::size_t kArgs = 1 << 16;  ///< Inputs, or outputs, of one subgraph.
constexpr int kTreeDepth = 256;
constexpr int kCallDepth = 64;

/// What a reader may make of a file: so many times its size, and so many bytes besides.
constexpr std::uint64_t kGrowthFactor = 16;
constexpr std::uint64_t kGrowthBytes = std::uint64_t{1} << 30;

// The text form.
constexpr std::uint32_t kEntityId = 1U << 24;
constexpr std::size_t kAttributes = 256;
constexpr std::int64_t kRepeatedValues = 1 << 26;  ///< That `...` fills in.

// Zips.
constexpr std::uint64_t kUnpackedBytes = std::uint64_t{4} << 30;
constexpr std::uint64_t kUnpackedTextBytes = 16 << 20;  ///< Manifests and labels grow many times over when parsed.
constexpr int kZipNesting = 3;
constexpr int kInnerZips = 64;
constexpr std::size_t kContainedModels = 4096;

// Runs.
constexpr std::uint64_t kBufferBytes = std::uint64_t{16} << 30;  ///< Of one tensor or arena.
constexpr std::int64_t kLoopTurns = 1 << 22;

}  // namespace passlens::limits
