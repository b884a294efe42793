// Arithmetic on strided layouts and moves. Its cost grows with their axes, never with their elements.
#pragma once

#include "core/ir/Entities.h"

namespace passlens::passes {

/// Nothing for runs that are not contiguous.
std::optional<Layout::Strided> stridedForm(const Layout& layout, const Shape& shape);

/// The layout that picks the elements `offset` places further on.
Layout shifted(const Layout& layout, const Shape& shape, std::int64_t offset);

/// The same move with the fewest axes, in the order of its destination. Equal moves come out equal.
Shuffle::Move simplified(const Shuffle::Move& move);

/// Moves the elements of a contiguous view, in their order, into a view of another shape.
Shuffle reshaping(const View& source, const View& result);

/// Consecutive elements that keep their order.
struct Stretch {
  std::int64_t into = 0;
  std::int64_t from = 0;
  std::int64_t count = 0;
};

/// Nothing unless the Shuffle moves just one stretch.
std::optional<Stretch> stretchOf(const Shuffle& shuffle);

/// Whether a kernel gains by sharing the move among threads. A Shuffle runs on one.
bool isWorthThreads(const Shuffle::Move& move, ElementType type);

/// The move that does what `second` does, but from the source of `first`. Nothing if `second` reads an element that
/// `first` does not write, or if no strides express the result.
std::optional<Shuffle::Move> composed(const Shuffle::Move& first, const Shuffle::Move& second);

}  // namespace passlens::passes
