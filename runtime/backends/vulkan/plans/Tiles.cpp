// Chooses the tile size of a matrix product. Large tiles reuse more of what they load, but the small late layers of a
// network then have too few workgroups to keep a large GPU busy or to hide its memory latency. So we estimate the
// cycles of every tile that fits, from the work of the busiest compute unit and from its waits for memory, and take the
// least.
#include "runtime/backends/vulkan/plans/Tiles.h"

#include "core/support/Error.h"

namespace passlens::runtime::vulkan {
namespace {

// Typical of recent GPUs.
constexpr Integer kMemoryLatency = 700;
constexpr Integer kBytesPerCycle = 32;  // From the last-level cache to one compute unit.
constexpr Integer kResidentGroups = 2;
constexpr Integer kSubgroupSize = 32;

constexpr Integer kQuadBytes = 16;
constexpr Integer kMostLoads = 8;  // For one invocation in one step. Each prefetched quad takes registers.
constexpr Integer kMostSums = 8;   // Quads, for the same reason.

Integer stepsOf(const ProductSize& size, const Tile& tile) { return divideUp(size.inner, 4 * tile.quads); }

Integer loadsOf(const Tile& tile, const Traits& traits) {
  return divideUp(tile.rows * tile.quads, traits.groupSize) + divideUp(tile.columns * tile.quads, traits.groupSize);
}

bool fits(const ProductSize& size, const Tile& tile, const Traits& traits) {
  if (tile.slices == 0 || tile.quads < tile.slices || loadsOf(tile, traits) > kMostLoads) return false;
  const Integer operands = tile.quads * (tile.rows + tile.columns + 1);
  const Integer sumsPerThread = tile.threadRows * (size.wide ? 2 : 1);
  if (sumsPerThread > kMostSums) return false;
  const Integer sums = tile.slices > 1 ? traits.groupSize * sumsPerThread : 1;
  // Operands and sums reuse the same shared memory, unless the operands are packed and so have another type.
  const Integer quads = size.packed ? divideUp(operands, 4) + sums : std::max(operands, sums);
  return quads * kQuadBytes <= std::min<Integer>(traits.sharedBytes, 32768) &&
         stepsOf(size, tile) * (tile.quads / tile.slices) <= kLongestLoop;
}

Integer cyclesOf(const ProductSize& size, const Tile& tile, const Traits& traits) {
  const Integer subgroups = traits.groupSize / kSubgroupSize;
  // A quad costs 16 multiplications for each row, and four subgroups multiply in each cycle. A read of shared memory
  // costs two cycles.
  const Integer arithmetic = subgroups * tile.quads / tile.slices * (4 * tile.threadRows + 2 * (tile.threadRows + 4));
  const Integer gathering = subgroups * loadsOf(tile, traits) * 8;
  const Integer traffic = (tile.rows + tile.columns) * tile.quads * kQuadBytes / kBytesPerCycle;
  const Integer step = std::max(arithmetic + gathering, traffic);
  const Integer epilogue = subgroups * tile.threadRows * 16 + tile.slices * 8;

  const Integer steps = stepsOf(size, tile);
  const Integer perUnit = divideUp(size.groups(tile), traits.computeUnits);
  const Integer busy = perUnit * (steps * step + epilogue);
  const Integer waiting = divideUp(perUnit, kResidentGroups) * (steps + 1) * kMemoryLatency;
  return std::max(busy, waiting) + std::min(busy, waiting) / 2;
}

}  // namespace

Tile chooseTile(const ProductSize& size, const Traits& traits) {
  Tile best;
  Integer least = INT64_MAX;
  for (const Integer rows : {1, 4, 8, 16, 32, 64, 128, 256}) {
    for (const Integer columns : {4, 8, 16, 32, 64}) {
      for (Integer threadRows = 1; threadRows <= std::min<Integer>(rows, kMostSums); threadRows *= 2) {
        for (const Integer quads : {4, 8, 16, 32, 64}) {
          const Tile tile{rows, columns, quads, threadRows, traits.groupSize / (rows / threadRows * columns / 4)};
          if (!fits(size, tile, traits) || cyclesOf(size, tile, traits) >= least) continue;
          best = tile;
          least = cyclesOf(size, tile, traits);
        }
      }
    }
  }
  if (best.rows == 0) unsupported("its sums of {} products are too long for a shader", size.inner);
  return best;
}

}  // namespace passlens::runtime::vulkan
