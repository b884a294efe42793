// Operators that rearrange elements in a pattern which their shapes and attributes fix.
#include <utility>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/structural/Cells.h"
#include "runtime/backends/reference/structural/Placements.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::structural {
namespace {

using shapes::AxisPadding;
using shapes::View;

void reshape(const OpCall& call, CellAccess& cells) { cells.output().copyFrom(cells.input(0), call.output().count()); }

void bitcast(const OpCall& call, RunContext& /*context*/) {
  std::ranges::copy(call.input(0).bytes, call.output().bytes.begin());
}

bool takesSparse(const OpCall& call) { return call.input(0).sparsity && call.input(0).type == call.output().type; }

void expandSparse(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& input = call.input(0);
  std::ranges::copy(densify(input, *input.sparsity, input.bytes).as<std::byte>(), call.output().bytes.begin());
}

void copyViews(const OpCall& call, CellAccess& cells) {
  const Cells input = cells.input(shapes::viewedSlot(call.kind));
  const std::vector<View> views = shapes::viewsOf(call);
  for (std::size_t slot = 0; slot < views.size(); ++slot) cells.output(slot).gatherFrom(input, views[slot]);
}

Cells partOf(const OpCall& call, CellAccess& cells, std::size_t slot) {
  if (!rescalesPart(call, slot)) return cells.input(slot);
  const TensorRef& input = call.input(slot);
  const Cells part = cells.temporary(input.type, input.count());
  loops::map(loops::Table<std::uint8_t>{rescalingOfPart(call, slot).data()}, input.count(),
             input.data<const std::uint8_t>(), reinterpret_cast<std::uint8_t*>(part.first));
  return part;
}

bool takesParts(const OpCall& call) {
  return hasTypes(call, "v", "v") && call.attributes.text("fused_activation_function") == "NONE";
}

void join(const OpCall& call, CellAccess& cells) {
  const Cells output = cells.output();
  const std::vector<View> places = placesOfParts(call);
  for (std::size_t slot = 0; slot < places.size(); ++slot) partOf(call, cells, slot).scatterTo(output, places[slot]);
}

/// The operand's value, or else what stands for zero in the output.
Cells paddingValue(const OpCall& call, CellAccess& cells, std::optional<std::size_t> slot) {
  if (slot && call.input(*slot)) return cells.input(*slot);
  const TensorRef& output = call.output();
  const Cells value = cells.temporary(output.type, 1);
  if (output.isQuantized()) storeInteger(output.type, value.first, 0, output.zeroPoint());
  return value;
}

/// Writes the elements that survive any cropping to their places in the padded tensor.
void placePadded(const OpCall& call, CellAccess& cells, Cells padded, const Shape& paddedShape) {
  const TensorRef& input = call.input(0);
  const std::optional<Placement> placement = paddedPlacementOf(call, paddedShape);
  if (!placement) return;
  const auto& [from, into] = *placement;

  Cells source = cells.input(0);
  if (from.walk != input.shape) {
    const Cells whole = std::exchange(source, cells.temporary(input.type, elementCount(from.walk)));
    source.gatherFrom(whole, from);
  }
  source.scatterTo(padded, into);
}

void pad(const OpCall& call, CellAccess& cells) {
  const Cells output = cells.output();
  output.fill(paddingValue(call, cells, call.kind == OpKind::StablehloPad ? 1 : 2), call.output().count());
  placePadded(call, cells, output, call.output().shape);
}

void mirrorPad(const OpCall& call, CellAccess& cells) {
  const Shape& shape = call.output().shape;
  const Cells output = cells.output();
  placePadded(call, cells, output, shape);

  // Each axis mirrors whole rows, so the later axes mend the corners that the earlier ones left.
  const std::int64_t skipped = call.attributes.text("mode") == "REFLECT" ? 1 : 0;
  const std::vector<AxisPadding> paddings = shapes::paddingsOf(call);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const shapes::AxisSplit split = shapes::splitAt(shape, axis);
    const std::int64_t begin = paddings[axis].before;
    const std::int64_t end = split.extent - paddings[axis].after;
    for (std::int64_t outer = 0; outer < split.outer; ++outer) {
      const auto row = [&](std::int64_t index) { return output + (outer * split.extent + index) * split.inner; };
      for (std::int64_t i = 0; i < begin; ++i) row(begin - 1 - i).copyFrom(row(begin + skipped + i), split.inner);
      for (std::int64_t i = 0; end + i < split.extent; ++i)
        row(end + i).copyFrom(row(end - 1 - skipped - i), split.inner);
    }
  }
}

/// A tensor with its blocks moved into the batch, as a view of the uncropped tensor that has them in space.
struct Blocks {
  Shape space;
  View view;
};

Blocks blocksOf(const Shape& batched, const std::vector<std::int64_t>& block) {
  Shape space = batched;
  space[0] /= elementCount(block);
  for (std::size_t axis = 0; axis < block.size(); ++axis) space[axis + 1] *= block[axis];

  View view{.walk = shapes::joined(block, batched), .layout = {0, denseStrides(space)}};
  view.walk[block.size()] = space[0];
  std::vector<std::int64_t>& strides = view.layout.strides;
  const std::vector<std::int64_t> withinBlock = shapes::axesOf(strides, 1, block.size() + 1);
  for (std::size_t axis = 0; axis < block.size(); ++axis) strides[axis + 1] *= block[axis];
  strides = shapes::joined(withinBlock, strides);
  return {space, view};
}

void spaceToBatch(const OpCall& call, CellAccess& cells) {
  const TensorRef& result = call.output();
  const Blocks blocks = blocksOf(result.shape, call.input(1).integers());
  const Cells padded = cells.temporary(result.type, result.count());
  padded.fill(paddingValue(call, cells, std::nullopt), result.count());
  placePadded(call, cells, padded, blocks.space);
  cells.output().gatherFrom(padded, blocks.view);
}

void batchToSpace(const OpCall& call, CellAccess& cells) {
  const TensorRef& input = call.input(0);
  const Blocks blocks = blocksOf(input.shape, call.input(1).integers());
  const Cells uncropped = cells.temporary(input.type, input.count());
  cells.input(0).scatterTo(uncropped, blocks.view);

  const std::vector<std::int64_t> crops = call.input(2).integers();
  View kept{.walk = call.output().shape, .layout = {0, denseStrides(blocks.space)}};
  for (std::size_t axis = 0; 2 * axis < crops.size(); ++axis) {
    kept.layout.offset += crops[2 * axis] * kept.layout.strides[axis + 1];
  }
  cells.output().gatherFrom(uncropped, kept);
}

void updateSlice(const OpCall& call, CellAccess& cells) {
  const Shape& shape = call.output().shape;
  const Cells output = cells.output();
  if (output.first != cells.input(0).first) output.copyFrom(cells.input(0), call.output().count());
  const std::vector<std::int64_t> starts = call.input(2).integers();
  View window{.walk = call.input(1).shape, .layout = {0, denseStrides(shape)}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t start = std::clamp<std::int64_t>(starts[axis], 0, shape[axis] - window.walk[axis]);
    window.layout.offset += start * window.layout.strides[axis];
  }
  cells.input(1).scatterTo(output, window);
}

void setDiagonal(const OpCall& call, CellAccess& cells) {
  const TensorRef& result = call.output();
  const Cells output = cells.output();
  const bool hasBase = call.kind == OpKind::MatrixSetDiag;
  if (hasBase) {
    output.copyFrom(cells.input(0), result.count());
  } else {
    output.fill(cells.temporary(result.type, 1), result.count());
  }
  const std::int64_t area = result.dim(-2) * result.dim(-1);
  const View diagonal{.walk = {result.count() / area, std::min(result.dim(-2), result.dim(-1))},
                      .layout = {0, {area, result.dim(-1) + 1}}};
  cells.input(hasBase ? 1 : 0).scatterTo(output, diagonal);
}

void select(const OpCall& call, CellAccess& cells) {
  const Shape& shape = call.output().shape;
  const Cells output = cells.output();
  output.gatherFrom(cells.input(2),
                    {.walk = shape, .layout = {0, shapes::broadcastStrides(selectOperandShape(call, 2), shape)}});
  loops::moveWhere(broadcastSteps(shape, selectOperandShape(call, 0), selectOperandShape(call, 1)), output.width,
                   call.input(0).data<const std::uint8_t>(), cells.input(1).first, output.first);
}

}  // namespace

void addMovement(KernelTable& table) {
  using enum OpKind;
  table.add({Reshape, Squeeze, ExpandDims}, takes<"va", "v">, onCells<reshape>);
  table.add(Bitcast, takes<"a", "a">, bitcast);
  table.add(Densify, takesSparse, expandSparse);
  table.add(Densify, takes<"v", "v">, onCells<reshape>);
  table.add({Slice, StridedSlice, Transpose, ReverseV2, BroadcastTo, Tile, SpaceToDepth, DepthToSpace, SplitV, Unpack},
            takes<"vi", "v">, onCells<copyViews>);
  table.add(Split, takes<"iv", "v">, onCells<copyViews>);
  table.add(Concatenation, takesParts, onCells<join>);
  table.add(Pack, takes<"v", "v">, onCells<join>);
  table.add({Pad, PadV2, PadF, Dilate}, takes<"viv", "v">, onCells<pad>);
  table.add(StablehloPad, takes<"v", "v">, onCells<pad>);
  table.add(MirrorPad, takes<"vi", "v">, onCells<mirrorPad>);
  table.add(SpaceToBatchND, takes<"vi", "v">, onCells<spaceToBatch>);
  table.add(BatchToSpaceND, takes<"vi", "v">, onCells<batchToSpace>);
  table.add(DynamicUpdateSlice, takes<"vvi", "v">, onCells<updateSlice>);
  table.add({MatrixDiag, MatrixSetDiag}, takes<"v", "v">, onCells<setDiagonal>);
  table.add({Select, SelectV2}, takes<"bv", "v">, onCells<select>);
}

}  // namespace passlens::runtime::reference::structural
