// EmbeddingLookup, which reads only the rows that it picks.
#include <cstring>

#include "core/tensor/TensorValues.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Routine.h"
#include "runtime/backends/reference/structural/IndexVectors.h"

namespace passlens::runtime::cpu {
namespace {

/// Calls write(memory, where a picked row starts in the table, where in the output) on the calling thread, since a bad
/// index throws. Both count elements.
template <class Write>
Routine pickingRows(std::string description, const OpCall& call, std::size_t scratchBytes, const Write& write) {
  const std::int64_t length = call.input(1).count() / call.input(1).dim(0);
  const auto run = [=, ids = call.input(0), shape = call.input(1).shape](const Memory& memory) {
    TensorRef given = ids;
    given.bytes = {memory.inputs[0], static_cast<std::size_t>(bytesIn(ids))};
    given.hasBytes = true;
    std::int64_t written = 0;
    for (const std::int64_t start : reference::structural::sliceStarts(given, ids.count(), shape)) {
      write(memory, start, written);
      written += length;
    }
  };
  return {std::move(description), run, scratchBytes};
}

/// Whether each row is whole blocks, which have one scale each and no zero points.
bool hasScalePerBlock(const TensorRef& table, std::int64_t length) {
  const BlockScales& blocks = *table.blocks;
  return blocks.blockSize > 0 && length % blocks.blockSize == 0 && !blocks.zeroPoints && !table.isQuantized() &&
         isFloat(blocks.scales.type) && bitsOf(blocks.scales.type) <= 32 &&
         blocks.scales.count() == table.count() / blocks.blockSize;
}

}  // namespace

std::optional<Routine> tuneEmbedding(const OpCall& call, Machine machine) {
  const TensorRef& table = call.input(1);
  if (table.rank() == 0 || bytesOf(call.input(0).type) == 0) return std::nullopt;
  const std::int64_t length = table.count() / table.dim(0);
  if (const std::size_t size = bytesOf(table.type);
      size > 0 && isNumeric(table.type) && table.type == call.output().type) {
    return pickingRows("copies of rows", call, 0, [=](const Memory& memory, std::int64_t from, std::int64_t to) {
      std::memcpy(memory.output + to * size, memory.input(1) + from * size, length * size);
    });
  }

  const bool hasNibbles = table.type == ElementType::Int4 && length % 2 == 0;
  const bool hasScales =
      table.blocks ? hasScalePerBlock(table, length)
                   : table.isQuantized() &&
                         (!table.isPerChannel() ||
                          (table.quantization->axis == 0 && std::ssize(table.quantization->scales) == table.dim(0)));
  if (!isFloat32(call.output()) || !(hasNibbles || table.type == ElementType::Int8) || !hasScales) return std::nullopt;
  const std::int64_t blockSize = table.blocks ? table.blocks->blockSize : length;
  const auto dequantizeRow = [=](const Memory& memory, std::int64_t from, std::int64_t to) {
    // The table has no slack to read into.
    if (hasNibbles) {
      machine.simd.widenNibbles(memory.input(1) + from / 2, length, memory.scratch);
    } else {
      std::memcpy(memory.scratch, memory.input(1) + from, length);
    }
    for (std::int64_t at = 0, block = from / blockSize; at < length; at += blockSize, ++block) {
      const Tensor* scales = table.blocks ? &table.blocks->scales : nullptr;
      const float scale =
          scales ? static_cast<float>(storedValue(scales->type, scales->data.data(), block)) : table.scale(block);
      machine.simd.dequantize(memory.scratch + at, blockSize, scale, {128, 128 + checkedZeroPoint(table, block)},
                              memory.floatOutput() + to + at);
    }
  };
  return pickingRows("dequantised rows", call, scratchPart(length), dequantizeRow);
}

}  // namespace passlens::runtime::cpu
