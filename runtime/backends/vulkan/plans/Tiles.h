#pragma once

#include "runtime/backends/vulkan/plans/Planner.h"

namespace passlens::runtime::vulkan {

/// How product.comp divides its work.
struct Tile {
  Integer rows = 0, columns = 0;
  Integer quads = 0;       ///< How much of the inner axis is loaded at each step.
  Integer threadRows = 0;  ///< The rows that one invocation computes.
  Integer slices = 0;      ///< How many invocations split the inner axis of one sum.
};

/// `layers` products of [rows, inner] by [inner, columns].
struct ProductSize {
  Integer layers = 1, rows = 1, columns = 1, inner = 1;
  bool wide = false;    ///< Each sum takes two words.
  bool packed = false;  ///< A quad of an operand takes one word.

  Integer groups(const Tile& tile) const {
    return layers * divideUp(rows, tile.rows) * divideUp(columns, tile.columns);
  }
};

/// The tile that a simple model of a GPU expects to be quickest. Throws Unsupported if none will do.
Tile chooseTile(const ProductSize& size, const Traits& traits);

}  // namespace passlens::runtime::vulkan
