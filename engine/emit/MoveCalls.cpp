// Instructions that only move elements.
#include "core/ir/Casting.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "engine/emit/Calls.h"
#include "runtime/backends/reference/structural/Placements.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::engine::emitter {
namespace {

namespace structural = runtime::reference::structural;

void moveElements(CallWriter& writer, ElementType type, const Shape& shape, std::span<const std::int64_t> fromStrides,
                  std::span<const std::int64_t> intoStrides, const std::string& from, const std::string& into) {
  if (elementCount(shape) == 0) return;
  writer.invoke("Moves.h", "move", writer.defineWalk(runtime::reference::stepsOf(shape, fromStrides, intoStrides)),
                bytesOf(type), from, into);
}

Layout::Strided stridedForm(const Layout& layout, const Shape& shape) {
  if (layout.isDense()) return {0, denseStrides(shape)};
  const auto* strided = std::get_if<Layout::Strided>(&layout.form);
  if (!strided) unsupported("its layout is a list of runs");
  return *strided;
}

void moveBetweenBags(CallWriter& writer, BagId from, BagId into, const Shuffle::Move& move) {
  if (elementCount(move.extents) < 0) unsupported("a shape is known only at run time");
  const Layout::Strided source = stridedForm(move.from, move.extents);
  const Layout::Strided target = stridedForm(move.into, move.extents);
  moveElements(writer, writer.module[from].type, move.extents, source.strides, target.strides,
               writer.read(from, source.offset), writer.write(into, target.offset));
}

/// Apart from the data, the inputs before `end` say where elements go.
void needConstantInputs(const OpCall& call, std::size_t dataSlot, std::size_t end = SIZE_MAX) {
  for (std::size_t slot = 0; slot < std::min(call.inputs.size(), end); ++slot) {
    if (slot != dataSlot && call.inputs[slot] && !call.inputs[slot].constant)
      unsupported("its {} is known only at run time", infoOf(call.kind).inputRole(slot)->name);
  }
}

}  // namespace

void writeMove(CallWriter& writer) {
  const Instr& instr = writer.module[writer.instr];
  if (const auto* copy = safe_cast<Copy>(&instr)) {
    const Object& from = writer.module[copy->from];
    const Object& into = writer.module[copy->into];
    return moveBetweenBags(writer, from.bag, into.bag, {from.shape, into.layout, from.layout});
  }
  const auto& shuffle = cast<Shuffle>(instr);
  for (const Shuffle::Move& move : shuffle.moves) moveBetweenBags(writer, shuffle.from, shuffle.into, move);
}

void writeViews(CallWriter& writer) {
  const OpCall& call = writer.call;
  const std::size_t slot = shapes::viewedSlot(call.kind);
  const ElementType type = call.output().type;
  if (call.kind == OpKind::Reshape || call.kind == OpKind::Squeeze || call.kind == OpKind::ExpandDims)
    return moveElements(writer, type, {call.output().count()}, Shape{1}, Shape{1}, writer.input(0), writer.output());
  needConstantInputs(call, slot);
  for (std::size_t result = 0; const shapes::View& view : shapes::viewsOf(call)) {
    moveElements(writer, type, view.walk, view.layout.strides, denseStrides(view.walk),
                 writer.inputFrom(slot, view.layout.offset), writer.output(result));
    ++result;
  }
}

void writeJoin(CallWriter& writer) {
  const OpCall& call = writer.call;
  const ElementType type = call.output().type;
  for (std::size_t slot = 0; const shapes::View& place : structural::placesOfParts(call)) {
    std::string part = writer.input(slot);
    if (runtime::rescalesPart(call, slot)) {
      const std::string table = writer.defineTable("std::uint8_t", structural::rescalingOfPart(call, slot));
      const std::string rescaled = writer.scratch("std::uint8_t", call.input(slot).count());
      writer.invoke("Unary.h", "map", "loops::Table<std::uint8_t>" + braced(table), call.input(slot).count(), part,
                    rescaled);
      part = rescaled;
    }
    moveElements(writer, type, place.walk, denseStrides(place.walk), place.layout.strides, part,
                 writer.output(0, place.layout.offset));
    ++slot;
  }
}

void writePad(CallWriter& writer) {
  const OpCall& call = writer.call;
  needConstantInputs(call, 0, 2);
  const TensorRef& result = call.output();
  const std::string value =
      call.input(2) ? "*" + writer.input(2)
                    : cppType(result.type) + braced(result.isQuantized() ? runtime::checkedZeroPoint(result) : 0);
  writer.include("Basics.h");
  writer.say(fmt::format("std::fill_n({});", listOf(writer.output(), result.count(), value)));
  if (const std::optional<structural::Placement> placement = structural::paddedPlacementOf(call, result.shape)) {
    const auto& [from, into] = *placement;
    moveElements(writer, result.type, from.walk, from.layout.strides, into.layout.strides,
                 writer.inputFrom(0, from.layout.offset), writer.output(0, into.layout.offset));
  }
}

void writeGather(CallWriter& writer) {
  const OpCall& call = writer.call;
  const auto [g, dataSlot, indexSlot] = runtime::reference::gatherParametersOf(call, bytesOf(call.output().type));
  writer.needTypes(call.input(dataSlot).type == call.output().type);
  const std::string extents =
      g.vectorLength == 0 ? "nullptr" : writer.defineTable("loops::Index", std::span(g.extents, g.vectorLength));
  const std::string gathering =
      writer.define("loops::Gathering", braced(named("slabs", g.slabs), g.slabsInBatch, named("vectors", g.vectors),
                                               g.vectorLength, extents, named("sliceBytes", g.sliceBytes)));
  writer.include("Moves.h");
  writer.say(fmt::format("if (!loops::gather({})) return false;",
                         listOf(gathering, writer.input(dataSlot), writer.input(indexSlot), writer.output())));
}

void writeSelect(CallWriter& writer) {
  const OpCall& call = writer.call;
  const TensorRef& result = call.output();
  const auto shapeOf = [&](std::size_t slot) { return structural::selectOperandShape(call, slot); };
  moveElements(writer, result.type, result.shape, shapes::broadcastStrides(shapeOf(2), result.shape),
               denseStrides(result.shape), writer.input(2), writer.output());
  writer.invoke("Moves.h", "moveWhere",
                writer.defineWalk(runtime::reference::broadcastSteps(result.shape, shapeOf(0), shapeOf(1))),
                bytesOf(result.type), writer.input(0), writer.input(1), writer.output());
}

}  // namespace passlens::engine::emitter
