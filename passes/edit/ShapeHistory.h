#pragma once

#include <optional>

#include "core/tensor/Shape.h"

namespace passlens::passes {

/// The old and the new shapes of the tensors that a new input size has changed so far. A constant that names old
/// extents gets its new ones from here.
class ShapeHistory {
public:
  void add(const Shape& before, const Shape& after);

  /// The new height and width of the latest NHWC tensor that had these.
  std::optional<Shape> newImageSize(const Shape& oldSize) const;

  /// The target of a Reshape that turned `from` into `to`, now that it is given `newFrom`. An axis that merges changed
  /// ones takes their product. Where a changed axis is split, the parts are those of the latest tensor that had them,
  /// or else the outermost takes the change. Nothing if the extents do not divide.
  std::optional<Shape> newReshapeTarget(const Shape& from, const Shape& to, const Shape& newFrom) const;

private:
  struct Entry {
    Shape before;
    Shape after;
  };

  std::optional<Shape> newParts(const Shape& parts, std::int64_t product) const;

  std::vector<Entry> entries_;
};

}  // namespace passlens::passes
