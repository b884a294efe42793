// What lowering records in the IR.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/ir/BackendId.h"
#include "core/support/Bytes.h"

namespace passlens {

/// The back ends that write a bag, and those that read it. The names are onert's.
class OperandLowerInfo {
public:
  OperandLowerInfo() = default;
  OperandLowerInfo(BackendSet defBackends, BackendSet useBackends) : def_(defBackends), use_(useBackends) {}

  const BackendSet& def_backends() const { return def_; }
  const BackendSet& use_backends() const { return use_; }

  // The sets keep no counts: one removal drops a back end, however many of its instructions touch the bag.
  void addDefBackend(BackendId backend) { def_.add(backend); }
  void removeDefBackend(BackendId backend) { def_.remove(backend); }
  void addUseBackend(BackendId backend) { use_.add(backend); }
  void removeUseBackend(BackendId backend) { use_.remove(backend); }

  bool operator==(const OperandLowerInfo&) const = default;

private:
  BackendSet def_;
  BackendSet use_;
};

/// Where a temporary lives: at a byte offset in one back end's arena.
struct ArenaSlot {
  BackendId backend;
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
