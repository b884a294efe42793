// Lets one loop move elements of any type. A cell is an element of a fixed number of whole bytes: the element itself,
// a byte for an element of fewer bits, or a std::string_view for a string. All bits zero are zero or the empty string.
#pragma once

#include <cstring>

#include "core/ops/shapes/Views.h"
#include "runtime/Backend.h"

namespace passlens::runtime::reference::structural {

/// Consecutive cells that lie elsewhere.
struct Cells {
  std::byte* first = nullptr;
  std::int64_t width = 0;

  /// The cells from `index` on.
  Cells operator+(std::int64_t index) const { return {first + index * width, width}; }
  void copyFrom(Cells source, std::int64_t count = 1) const {
    if (count > 0) std::memcpy(first, source.first, count * width);
  }
  void fill(Cells value, std::int64_t count) const;

  /// Copies what a view picks from `source` here, or from here to where the view picks.
  void gatherFrom(Cells source, const shapes::View& view) const;
  void scatterTo(Cells target, const shapes::View& view) const;
};

/// Gives a kernel its operands as cells, and owns those that had to be made.
class CellAccess {
public:
  explicit CellAccess(const OpCall& call) : call_(&call) {}

  Cells input(std::size_t slot);
  /// Call it once for each output.
  Cells output(std::size_t slot = 0);
  /// Zeros, as wide as the cells of a type.
  Cells temporary(ElementType type, std::int64_t count);

  /// Turns the cells that output() had to make into tensors.
  void deliver(RunContext& context) const;

private:
  const OpCall* call_;
  std::vector<Buffer> buffers_;
  std::vector<std::pair<std::size_t, Cells>> pending_;
};

using CellKernel = void (*)(const OpCall& call, CellAccess& cells);

/// Skips the kernel if all outputs are empty.
void runOnCells(CellKernel kernel, const OpCall& call, RunContext& context);

template <CellKernel kKernel>
void onCells(const OpCall& call, RunContext& context) {
  runOnCells(kKernel, call, context);
}

/// Steps an index through a shape in row-major order. False when it has come round to zero.
bool nextIndex(std::span<std::int64_t> index, std::span<const std::int64_t> shape);

/// Throws InvalidInput unless 0 <= index < extent.
std::int64_t checkedIndex(std::int64_t index, std::int64_t extent);

}  // namespace passlens::runtime::reference::structural
