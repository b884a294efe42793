// Neighbouring calls can run in strips: each takes turns with the others to compute a row, so that the tensors between
// them never exist as a whole. No row is computed twice.
#pragma once

#include <map>
#include <span>

#include "engine/emit/Needs.h"

namespace passlens::engine::emitter {

/// A turn has a bit for each.
constexpr std::size_t kMostStripMembers = 32;

/// The calls from the first to the last that touch a storage. An input is there from the start, and an output stays.
struct Span {
  std::size_t first = SIZE_MAX, last = 0;
  std::size_t writers = 0;
};
std::vector<Span> spansOf(const Needs& needs);

/// A result that lies on top of an operand, and starts so many bytes before it that it overwrites only what is spent.
struct Overlap {
  std::size_t operand = 0, result = 0;
  std::int64_t lead = 0;
  std::int64_t savedBytes = 0;
};

/// One call by itself, or several in strips.
struct Segment {
  struct Ring {
    std::int64_t rows = 0, bytes = 0;
  };

  std::size_t first = 0, count = 1;
  std::vector<std::uint32_t> turns;   ///< In each, the members whose bits are set compute their next row, in order.
  std::map<std::size_t, Ring> rings;  ///< The storages of which only the latest rows are held.
  std::optional<Overlap> overlap;     ///< The one that saves most.
};

/// Nothing if these calls cannot run in strips.
std::optional<Segment> planSegment(const Needs& needs, std::span<const Span> spans, std::size_t first,
                                   std::size_t count);

}  // namespace passlens::engine::emitter
