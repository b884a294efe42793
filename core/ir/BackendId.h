// What the IR knows of back ends: their names, and which memory they use. The runtime declares each of them here.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace passlens {

/// Names a back end. They sort in the order in which they were declared, which is from plain to elaborate.
struct BackendId {
  std::uint8_t value = 0;

  auto operator<=>(const BackendId&) const = default;
};

/// As in onert, `builtin` owns the caller's buffers, Permutes and control flow. It is always there.
inline constexpr BackendId kBuiltinBackend{0};
inline constexpr std::size_t kMostBackends = 16;

/// Back ends with host memory read each other's tensors. A value gets to a device, or back, only by a Permute.
enum class MemorySpace : std::uint8_t { Host, Device };

struct BackendInfo {
  std::string_view name;
  MemorySpace memory = MemorySpace::Host;
  std::uint32_t colour = 0;  ///< 0xRRGGBB, dark enough for white text.
};

/// Call it before any other thread starts. The name must last as long as the process.
BackendId declareBackend(const BackendInfo& info);

std::span<const BackendId> allBackends();
const BackendInfo& infoOf(BackendId backend);
std::string_view nameOf(BackendId backend);
std::optional<BackendId> backendNamed(std::string_view name);
bool usesHostMemory(BackendId backend);

class BackendSet {
public:
  void add(BackendId backend) { bits_ |= bit(backend); }
  void remove(BackendId backend) { bits_ &= ~bit(backend); }
  bool contains(BackendId backend) const { return bits_ & bit(backend); }
  bool empty() const { return bits_ == 0; }
  /// In ascending order.
  std::vector<BackendId> members() const;
  /// "builtin, cpu".
  std::string text() const;

  bool operator==(const BackendSet&) const = default;

private:
  static std::uint16_t bit(BackendId backend) { return 1U << backend.value; }

  std::uint16_t bits_ = 0;
};

}  // namespace passlens
