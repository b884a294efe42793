// What lowering records in the IR.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens {

enum class BackendKind : std::uint8_t { Builtin, Reference, Cpu, Vulkan };
inline constexpr std::array kAllBackends{BackendKind::Builtin, BackendKind::Reference, BackendKind::Cpu,
                                         BackendKind::Vulkan};

std::string_view nameOf(BackendKind backend);
std::optional<BackendKind> backendNamed(std::string_view name);

/// Whether its tensors are in plain host memory, which the other such back ends can read without a Permute.
constexpr bool usesHostMemory(BackendKind backend) { return backend != BackendKind::Vulkan; }

class BackendSet {
public:
  void add(BackendKind backend) { bits_ |= bit(backend); }
  void remove(BackendKind backend) { bits_ &= ~bit(backend); }
  bool contains(BackendKind backend) const { return bits_ & bit(backend); }
  bool empty() const { return bits_ == 0; }
  /// "builtin, cpu".
  std::string text() const;

  bool operator==(const BackendSet&) const = default;

private:
  static std::uint8_t bit(BackendKind backend) { return 1U << static_cast<unsigned>(backend); }

  std::uint8_t bits_ = 0;
};

/// The back ends that write a bag, and those that read it.
struct OperandLowerInfo {
  BackendSet defBackends;
  BackendSet useBackends;

  bool operator==(const OperandLowerInfo&) const = default;
};

/// Where a temporary lives: at a byte offset in one back end's arena.
struct ArenaSlot {
  BackendKind backend = BackendKind::Cpu;
  std::uint64_t offset = 0;

  bool operator==(const ArenaSlot&) const = default;
};

/// Constant data that a back end derives for one instruction, such as weights in the order in which a shader reads
/// them.
struct PackedOperand {
  std::string name;
  Bytes data;
  std::vector<std::int32_t> replaces;  ///< The input slots whose own bytes the kernel then no longer reads.
  std::uint64_t dataOffset = 0;        ///< In GlobalData.

  bool operator==(const PackedOperand&) const = default;
};

/// Where GlobalData has an input's or output's name (with a closing NUL) and its extents (a uint32 each).
struct ArgOffsets {
  std::uint64_t nameOffset = 0;
  std::uint64_t dimsOffset = 0;

  bool operator==(const ArgOffsets&) const = default;
};

}  // namespace passlens
