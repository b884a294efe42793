// Runs a chain of routines a strip of rows at a time, so that what one writes is still in the cache when the next reads
// it, and threads meet once for the whole chain.
//
// The last routine's rows are cut into tasks for the threads, and those into strips. For each strip, the rows that each
// earlier routine must add follow from the reach of its readers. They go into a small buffer of the thread's own,
// which slides along the tensor: a routine is given the address at which the whole tensor would start. Rows that two
// strips share stay in the buffer, and those that two tasks share are computed twice.
#pragma once

#include "runtime/backends/cpu/Reach.h"
#include "runtime/backends/cpu/Routine.h"

namespace passlens::runtime::cpu {

struct Link {
  /// An input that an earlier link computes.
  struct Source {
    std::size_t slot, link;
    Reach reach;
    bool mayBeOverwritten = false;  ///< Each element of the result can take the place of the one that it comes from.
  };

  RowWork work;
  std::int64_t rowBytes;
  std::vector<std::byte*> inputs;  ///< Those from outside the chain.
  std::vector<Source> sources;
};

class StripRunner {
public:
  /// A link has at most so many inputs.
  static constexpr std::size_t kMostInputs = kAddendSlot + 1;

  StripRunner(ThreadPool& pool, std::vector<Link> links);

  std::size_t scratchBytes() const { return threadBytes_; }
  /// Unless `seconds` is empty, adds to it how long the calling thread spent in each link.
  void run(std::byte* output, std::byte* scratch, Stop stop, std::span<double> seconds) const;

private:
  /// What one link does for one strip.
  struct Piece {
    RowRange rows;
    std::int64_t firstKept = 0;  ///< No earlier row is read again.
  };

  /// Where a link's buffer and its routine's scratch memory lie in that of a thread.
  struct Room {
    std::int64_t bufferAt = 0, bufferRows = 0, scratchAt = 0;
    std::optional<std::size_t> overwrites;  ///< The link in whose buffer this one works, for want of its own.
  };

  std::vector<Piece> planTask(std::int64_t first, std::int64_t end, std::int64_t stripRows, std::int64_t ofRows) const;
  bool sharesRows(std::span<const Piece> task) const;
  /// Whether any strip of the link leaves rows for the next.
  bool keepsRows(std::size_t link) const;
  std::optional<std::size_t> linkToOverwrite(std::size_t link) const;
  void planRooms();
  void runTask(std::span<const Piece> task, std::byte* output, std::byte* scratch, Stop stop,
               std::span<double> seconds) const;

  ThreadPool& pool_;
  std::vector<Link> links_;
  std::vector<std::vector<Piece>> tasks_;  ///< Strip by strip, a piece for each link.
  std::vector<Room> rooms_;
  int threads_ = 1;
  std::int64_t threadBytes_ = 0;
};

}  // namespace passlens::runtime::cpu
