// What lowering records in the IR.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace passlens {

enum class BackendKind : std::uint8_t { Builtin, Reference, Cpu, Vulkan };
inline constexpr std::array kAllBackends{BackendKind::Builtin, BackendKind::Reference, BackendKind::Cpu,
                                         BackendKind::Vulkan};

std::string_view nameOf(BackendKind backend);
std::optional<BackendKind> backendNamed(std::string_view name);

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

}  // namespace passlens
