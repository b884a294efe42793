// Counts the memory that a run takes, as it is allocated, so that the figure cannot leave a kind of it out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

namespace passlens {

enum class MemoryPurpose : std::uint8_t {
  Arenas,   ///< On the host.
  Tensors,  ///< Those outside the arenas: inputs, outputs, variables, and tensors of dynamic size.
  Scratch,
  Kernels,  ///< Packed weights and tables.
  Device,   ///< All that a device is asked for: its arenas, its copy of the weights, and buffers for transfers.
};
inline constexpr std::array kMemoryPurposes{MemoryPurpose::Arenas, MemoryPurpose::Tensors, MemoryPurpose::Scratch,
                                            MemoryPurpose::Kernels, MemoryPurpose::Device};
/// "arenas", "scratch".
std::string_view nameOf(MemoryPurpose purpose);

struct MemoryUse {
  std::array<std::uint64_t, kMemoryPurposes.size()> bytes{};

  std::uint64_t operator[](MemoryPurpose purpose) const { return bytes[static_cast<std::size_t>(purpose)]; }
  std::uint64_t total() const;
};

class MemoryTally {
  struct Counts;

public:
  MemoryTally();

  /// What was in use at the moment when the total was highest.
  MemoryUse peak() const;

  /// While one lives, each Buffer that this thread makes is counted. Scopes nest.
  class Scope {
  public:
    /// Counts into this tally, or into none if it is null. The purpose is Kernels.
    explicit Scope(const MemoryTally* tally);
    /// Goes on counting into the same tally, under another purpose.
    explicit Scope(MemoryPurpose purpose);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

  private:
    const MemoryTally* outerTally_;
    MemoryPurpose outerPurpose_;
  };

  /// Counts bytes under this thread's scope for as long as the result lives. Null if there is no scope.
  [[nodiscard]] static std::shared_ptr<void> charge(std::uint64_t bytes);

private:
  std::shared_ptr<Counts> counts_;
};

}  // namespace passlens
