#pragma once

#include "core/ir/Module.h"
#include "passes/storage/RangeMaximum.h"

namespace passlens::passes {

/// The bytes of the arena that are live at each step of a program. Saving a move can keep a large bag alive for longer,
/// so passes ask here first. The program may lose instructions meanwhile, but gain none.
class LiveBytes {
public:
  explicit LiveBytes(const Module& module);

  std::size_t stepOf(InstrId instr) const { return steps_[instr.value]; }

  // Each says whether the peak stays within what it was at first, and if so takes the change as made.
  /// `keeper` takes over the readers and writers of `gone`.
  bool admitsMerging(BagId gone, BagId keeper);
  /// `reader` reads `bag`, and `gone`, if there is one, is no longer needed.
  bool admitsReading(InstrId reader, BagId bag, BagId gone);

  /// The bag becomes an output, and so leaves the arena.
  void release(BagId bag);

private:
  /// No bytes for a bag outside the arena.
  struct Life {
    std::size_t first = 0;
    std::size_t last = 0;
    std::int64_t bytes = 0;
  };

  bool admits(BagId bag, std::size_t first, std::size_t last, BagId gone);

  std::vector<std::size_t> steps_;
  std::vector<Life> lives_;
  RangeMaximum live_;  ///< By step.
  std::int64_t peak_ = 0;
};

}  // namespace passlens::passes
