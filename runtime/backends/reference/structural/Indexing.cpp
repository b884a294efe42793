// Operators that move elements to or from places which a tensor of indices names.
#include "core/ops/shapes/Indexing.h"

#include <cmath>

#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/structural/Cells.h"
#include "runtime/backends/reference/structural/IndexVectors.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

std::int64_t rowLength(const TensorRef& table) { return shapes::splitAt(table.shape, 0).inner; }

void gatherSlices(const OpCall& call, CellAccess& cells) {
  const Cells output = cells.output();
  const auto [gathering, dataSlot, indexSlot] = gatherParametersOf(call, output.width);
  const std::vector<std::int64_t> indices = call.input(indexSlot).integers();
  for (std::size_t i = 0; i < indices.size(); ++i)
    checkedIndex(indices[i], gathering.extents[i % gathering.vectorLength]);
  loops::gather(gathering, cells.input(dataSlot).first, indices.data(), output.first);
}

void gatherWindows(const OpCall& call, CellAccess& cells) {
  const Cells data = cells.input(0);
  const Cells output = cells.output();
  forEachWindowElement(call, [&](std::int64_t into, std::int64_t from) { (output + into).copyFrom(data + from); });
}

bool takesQuantizedTable(const OpCall& call) {
  const TensorRef& table = call.input(1);
  return hasTypes(call, "i", "n") && isFloat(call.output().type) && (table.isQuantized() || table.blocks);
}

void embedQuantized(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& table = call.input(1);
  const TensorRef& output = call.output();
  if (output.count() == 0) return;
  const std::int64_t length = rowLength(table);
  const BlockScales* blocks = table.blocks.get();
  const std::int64_t blockSize = blocks ? blocks->blockSize : length;
  if (blocks) {
    const auto fits = [&](const Tensor& values) {
      return isNumeric(values.type) && values.count() == table.count() / blockSize;
    };
    require(blockSize > 0 && length % blockSize == 0 && fits(blocks->scales) &&
                (!blocks->zeroPoints || fits(*blocks->zeroPoints)),
            "the scales do not fit blocks of {} in rows of {}", blockSize, length);
  }
  require(!table.isPerChannel() || table.quantization->axis == 0, "the table is not quantised by rows");
  // Old converters stored symmetric int8 values as uint8.
  const ElementType type = table.type == ElementType::UInt8 && table.zeroPoint() == 0 ? ElementType::Int8 : table.type;

  const auto valueOf = [](const Tensor& values, std::int64_t index) {
    return storedValue(values.type, values.data.data(), index);
  };
  std::int64_t written = 0;
  for (const std::int64_t start : sliceStarts(call.input(0), output.count() / length, table.shape)) {
    for (std::int64_t block = start / blockSize; block < (start + length) / blockSize; ++block) {
      const double scale = blocks ? valueOf(blocks->scales, block) : table.scale(block);
      const double zero = blocks && blocks->zeroPoints ? valueOf(*blocks->zeroPoints, block) : table.zeroPoint(block);
      for (std::int64_t i = block * blockSize; i < (block + 1) * blockSize; ++i) {
        storeValue(output.type, output.bytes.data(), written++,
                   (storedValue(type, table.bytes.data(), i) - zero) * scale);
      }
    }
  }
}

void embedSparse(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& table = call.input(4);
  const std::span output(call.output().data<float>(), call.output().count());
  if (output.empty()) return;
  std::ranges::fill(output, 0.0F);
  const std::int64_t length = rowLength(table);
  const std::vector<std::int64_t> ids = call.input(0).integers();
  const std::vector<std::int64_t> indices = call.input(1).integers();
  const Shape dense = call.input(2).integers();
  const std::string_view combiner = call.attributes.text("combiner");

  std::vector<std::optional<float>> totals(output.size() / length);
  for (std::size_t entry = 0; entry < ids.size(); ++entry) {
    std::int64_t row = 0;
    for (std::size_t axis = 0; axis + 1 < dense.size(); ++axis) {
      row = row * dense[axis] + checkedIndex(indices[entry * dense.size() + axis], dense[axis]);
    }
    const float weight = call.input(3).data<float>()[entry];
    const float* embedding = table.data<float>() + checkedIndex(ids[entry], table.dim(0)) * length;
    for (std::int64_t i = 0; i < length; ++i) output[row * length + i] += embedding[i] * weight;
    totals[row] = totals[row].value_or(0) + (combiner == "SQRTN" ? weight * weight : weight);
  }
  if (combiner == "SUM") return;
  for (std::size_t row = 0; row < totals.size(); ++row) {
    if (!totals[row]) continue;
    const float divisor = combiner == "SQRTN" ? std::sqrt(*totals[row]) : *totals[row];
    for (float& value : output.subspan(row * length, length)) value /= divisor;
  }
}

void lookUpSorted(const OpCall& call, CellAccess& cells) {
  const std::vector<std::int64_t> keys = call.input(1).integers();
  const std::int64_t length = rowLength(call.input(2));
  const Cells values = cells.input(2);
  Cells output = cells.output(0);
  output.fill(cells.temporary(call.output().type, 1), call.output().count());
  std::int64_t position = 0;
  for (const std::int64_t query : call.input(0).integers()) {
    const auto found = std::ranges::lower_bound(keys, query);
    const bool hit = found != keys.end() && *found == query;
    if (hit) (output + position * length).copyFrom(values + (found - keys.begin()) * length, length);
    storeInteger(call.output(1).type, call.output(1).bytes.data(), position++, hit);
  }
}

void sparseToDense(const OpCall& call, CellAccess& cells) {
  const TensorRef& indices = call.input(0);
  const std::int64_t count = indices.rank() > 0 ? indices.dim(0) : 1;
  // The index vectors of a scalar are empty, so no memory bounds their number.
  require(call.output().rank() > 0 || count <= 1, "a scalar is given {} values", count);
  const Cells output = cells.output();
  output.fill(cells.input(3), call.output().count());
  Cells value = cells.input(2);
  for (const std::int64_t start : sliceStarts(indices, count, call.output().shape)) {
    (output + start).copyFrom(value);
    if (call.input(2).rank() > 0) value = value + 1;
  }
}

void oneHot(const OpCall& call, CellAccess& cells) {
  const TensorRef& result = call.output();
  const auto [outer, depth, inner] =
      shapes::splitAt(result.shape, shapes::resolveAxis(call.attributes.integer("axis"), result.rank()));
  const Cells output = cells.output();
  output.fill(cells.input(3), result.count());
  const Cells on = cells.input(2);
  std::int64_t position = 0;
  for (const std::int64_t index : call.input(0).integers()) {
    if (index >= 0 && index < depth)
      (output + ((position / inner * depth + index) * inner + position % inner)).copyFrom(on);
    ++position;
  }
}

void reverseSequence(const OpCall& call, CellAccess& cells) {
  const TensorRef& data = call.input(0);
  const auto splitAtAttribute = [&](std::string_view name) {
    return shapes::splitAt(data.shape, shapes::resolveAxis(call.attributes.integer(name), data.rank()));
  };
  const shapes::AxisSplit time = splitAtAttribute("seq_dim");
  const shapes::AxisSplit batch = splitAtAttribute("batch_dim");
  const std::vector<std::int64_t> lengths = call.input(1).integers();
  for (const std::int64_t length : lengths) {
    require(length >= 0 && length <= time.extent, "a length of {} does not fit an extent of {}", length, time.extent);
  }

  const Cells input = cells.input(0);
  const Cells output = cells.output();
  const std::int64_t run = std::min(time.inner, batch.inner);
  for (std::int64_t element = 0, count = data.count(); element < count; element += run) {
    const std::int64_t step = element / time.inner % time.extent;
    const std::int64_t length = lengths[element / batch.inner % batch.extent];
    (output + element).copyFrom(input + (element + (step < length ? length - 1 - 2 * step : 0) * time.inner), run);
  }
}

}  // namespace

void addIndexing(KernelTable& table) {
  using enum OpKind;
  table.add(Gather, takes<"vi", "v">, onCells<gatherSlices>);
  table.add(GatherND, takes<"vi", "v">, onCells<gatherSlices>);
  table.add(StablehloGather, takes<"vi", "v">, onCells<gatherWindows>);
  table.add(EmbeddingLookup, takes<"iv", "v">, onCells<gatherSlices>);
  table.add(EmbeddingLookup, takesQuantizedTable, embedQuantized);
  table.add(EmbeddingLookupSparse, takes<"iiif", "f">, embedSparse);
  table.add(HashtableLookup, takes<"iiv", "vi">, onCells<lookUpSorted>);
  table.add(SparseToDense, takes<"iiv", "v">, onCells<sparseToDense>);
  table.add(OneHot, takes<"iiv", "v">, onCells<oneHot>);
  table.add(ReverseSequence, takes<"vi", "v">, onCells<reverseSequence>);
}

}  // namespace passlens::runtime::reference::structural
