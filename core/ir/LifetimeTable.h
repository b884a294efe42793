#pragma once

#include "core/ir/Lifetimes.h"

namespace passlens {

/// What lifetimes depend on, copied out of a module into flat arrays. Reading the module is most of the work, so
/// whoever wants the lifetimes of many stages keeps one table and reads again only what was edited.
class LifetimeTable {
public:
  /// Which bags it reads and writes, and its fused group. The instruction must exist.
  void read(const Module& module, InstrId instr);
  /// Its size, and whether it belongs in an arena. The bag need not exist.
  void read(const Module& module, BagId bag);

  /// As arenaLifetimes() gives them. All instructions of the program and all bags must have been read as they are now.
  std::vector<Lifetime> lifetimes(std::span<const InstrId> program) const;

private:
  struct BagFacts {
    std::uint64_t bytes = 0;
    bool belongsInArena = false;
    bool hasSlot = false;
  };
  /// A range of `accessed_`: the bags that one instruction reads, then those that it writes.
  struct Accesses {
    std::uint32_t first = 0, reads = 0, writes = 0;
    std::uint32_t capacity = 0;
    InstrId group;  ///< As Instr::group.
  };

  std::vector<BagFacts> bags_;
  std::vector<Accesses> instrs_;
  std::vector<BagId> accessed_;
};

}  // namespace passlens
