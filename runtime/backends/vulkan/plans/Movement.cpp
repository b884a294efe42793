// Everything that move.comp does. A copy is worked out in bytes, and then moves the widest unit (16, 4, 2 or 1 bytes)
// that divides all its offsets, strides and lengths.
#include <cstring>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Indexing.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/ops/shapes/Views.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/vulkan/plans/Planner.h"

namespace passlens::runtime::vulkan {
namespace {

/// To find the unit that divides several byte counts, pass their bitwise or.
Integer unitDividing(Integer bytes) { return bytes % 16 == 0 ? 16 : bytes % 4 == 0 ? 4 : bytes % 2 == 0 ? 2 : 1; }

struct Slots {
  std::size_t input = 0, output = 0;
};

Dispatch& addMoveDispatch(Planner& planner, std::string_view shader, Slots slots, Integer bytes, Integer unit) {
  Dispatch& dispatch = planner.add(shader, bytes / unit);
  const ElementType type = unit == 1 ? ElementType::UInt8 : unit == 2 ? ElementType::UInt16 : ElementType::Int32;
  dispatch.bind(A, {Source::Kind::Input, slots.input}, type);
  dispatch.bind(Out, {Source::Kind::Output, slots.output}, type);
  dispatch.work *= divideUp(unit, 4);
  dispatch.set({{"unit", unit}});
  planner.plan.tile = fmt::format("{} B at a time", unit);
  return dispatch;
}

std::optional<Layout::Strided> stridedForm(const Layout& layout, const Shape& extents) {
  if (const auto* strided = std::get_if<Layout::Strided>(&layout.form)) return *strided;
  const Integer first = layout.contiguousOffset(extents);
  return first < 0 ? std::nullopt : std::optional(Layout::Strided{first, denseStrides(extents)});
}

/// Copies by a table of runs, each of which has a fixed stride in both the source and the target.
Dispatch& addRuns(Planner& planner, Slots slots, const Layout& from, const Layout& into, const Shape& extents,
                  Integer width) {
  const Integer unit = unitDividing(width);
  const Integer parts = width / unit;
  std::vector<std::int32_t> table;
  Integer first = 0;
  const auto append = [&](const Run& source, const Run& target, Integer count) {
    for (Integer part = 0; part < parts; ++part, first += count) {
      for (const Integer value : {first, source.offset * parts + part, target.offset * parts + part,
                                  source.stride * parts, target.stride * parts})
        table.push_back(static_cast<std::int32_t>(value));
    }
    // Checked while the table grows, since it may become ten times the size of the tensor.
    planner.needRoom(4 * table.size());
  };
  std::vector<Run> targets;
  into.forEachRun(extents, [&](const Run& run) { targets.push_back(run); });
  auto target = targets.begin();
  from.forEachRun(extents, [&](Run source) {
    while (source.count > 0) {
      while (target->count == 0) ++target;
      const Integer count = std::min(source.count, target->count);
      append(source, *target, count);
      for (Run* run : {&source, &*target}) *run = {run->offset + count * run->stride, run->stride, run->count - count};
    }
  });

  Dispatch& dispatch = addMoveDispatch(planner, "move", slots, first * unit, unit);
  dispatch.set({{"byRuns", true}});
  dispatch.arguments.fill = static_cast<int>(table.size() / 5);
  dispatch.sources[B] = planner.pack({"runs", 4 * std::ssize(table), {}, [table] { return Bytes::copyOf(table); }});
  return dispatch;
}

/// Of a copy into `first` along axes whose strides count bytes.
std::optional<Footprint> footprintOf(Integer first, std::span<const Axis> axes) {
  const auto stride = [](const Axis& axis) { return axis.strides[1]; };
  if (std::ranges::any_of(axes, [&](const Axis& axis) { return stride(axis) <= 0; })) return std::nullopt;
  Integer span = 1;
  for (const Axis& axis : axes) span += (axis.extent - 1) * stride(axis);
  const Axis widest = std::ranges::max(axes, {}, stride);
  return Footprint{first, first + span, stride(widest), span - (widest.extent - 1) * stride(widest)};
}

/// The unit also divides `alignment`, a count of bytes.
Dispatch& addCopy(Planner& planner, Slots slots, const Layout& from, const Layout& into, const Shape& extents,
                  Integer width, Integer alignment = 0) {
  const std::optional<Layout::Strided> source = stridedForm(from, extents);
  const std::optional<Layout::Strided> target = stridedForm(into, extents);
  if (!source || !target) return addRuns(planner, slots, from, into, extents, width);

  std::vector<Axis> axes(extents.size() + 1, {width, {1, 1}});
  for (std::size_t i = 0; i < extents.size(); ++i)
    axes[i] = {extents[i], {source->strides[i] * width, target->strides[i] * width}};
  axes = mergeAxes(axes);
  const std::optional<Footprint> written = footprintOf(target->offset * width, axes);
  const bool endsInRun = axes.back().strides == std::array<Integer, 3>{1, 1};
  Integer byteCounts = (source->offset * width) | (target->offset * width) | (endsInRun ? axes.back().extent : 1);
  const std::span outer = std::span(axes).first(axes.size() - 1);
  for (const Axis& axis : outer) byteCounts |= axis.strides[0] | axis.strides[1];
  const Integer unit = unitDividing(byteCounts | alignment);
  for (Axis& axis : outer) axis.strides = {axis.strides[0] / unit, axis.strides[1] / unit};
  axes.back().extent /= unit;
  axes = mergeAxes(axes);
  if (axes.size() > kWalkAxes) return addRuns(planner, slots, from, into, extents, width);

  Dispatch& dispatch = addMoveDispatch(planner, "move", slots, elementCount(extents) * width, unit);
  setWalk(dispatch, axes);
  dispatch.written = written;
  dispatch.arguments.firstA = static_cast<int>(source->offset * width / unit);
  dispatch.arguments.firstOut = static_cast<int>(target->offset * width / unit);
  return dispatch;
}

/// An axis along which elements do not move by a fixed stride.
struct TabulatedAxis {
  Integer extent = 0;
  /// For a position, what it adds to the element's offset in the input (negative for padding) and in the result.
  std::function<std::array<Integer, 2>(Integer)> offsets;
};

/// Copies with a table of offsets for each leading axis. The remaining axes are copied unchanged.
Dispatch& addTabulatedCopy(Planner& planner, const std::vector<TabulatedAxis>& leading) {
  const TensorRef& output = planner.call.output();
  const Integer width = bytesOf(output.type);
  const Integer tail = elementCount(shapes::axesOf(output.shape, leading.size())) * width;
  const Integer unit = unitDividing(tail);
  std::vector<Axis> axes;
  Integer entries = 0;
  for (const TabulatedAxis& axis : leading) {
    axes.push_back({axis.extent, {0, 0, entries}});
    entries += axis.extent;
  }
  if (tail > unit || axes.empty()) axes.push_back({tail / unit, {1, 1}});

  Dispatch& dispatch = addMoveDispatch(planner, "move", {}, output.count() * width, unit);
  dispatch.set({{"byTables", true}});
  setWalk(dispatch, axes);
  const auto tabulate = [=] {
    std::vector<std::int32_t> table;
    for (const TabulatedAxis& axis : leading) {
      for (Integer i = 0; i < axis.extent; ++i) {
        for (const Integer offset : axis.offsets(i)) table.push_back(static_cast<int>(offset * width / unit));
      }
    }
    return Bytes::copyOf(table);
  };
  if (entries > 0) dispatch.sources[B] = planner.pack({"offsets", 8 * entries, {}, tabulate});
  return dispatch;
}

/// For each position along one axis of the result, that in the input, or -1 for padding. Empty if they are the same.
using Remapping = std::function<Integer(Integer)>;

Dispatch& addRemapping(Planner& planner, std::vector<Remapping> remappings) {
  while (!remappings.empty() && !remappings.back()) remappings.pop_back();
  const Shape& shape = planner.call.output().shape;
  const std::vector<Integer> from = denseStrides(planner.call.input(0).shape);
  const std::vector<Integer> into = denseStrides(shape);
  std::vector<TabulatedAxis> leading(remappings.size());
  for (std::size_t axis = 0; axis < leading.size(); ++axis) {
    leading[axis] = {shape[axis], [=, remap = remappings[axis]](Integer i) {
                       return std::array{(remap ? remap(i) : i) * from[axis], i * into[axis]};
                     }};
  }
  return addTabulatedCopy(planner, leading);
}

/// The padding value, repeated to fill 32 bits.
std::int32_t paddingWord(const Planner& planner) {
  const TensorRef& output = planner.call.output();
  const std::size_t width = bytesOf(output.type);
  std::array<std::int32_t, 4> words{};
  const std::span bytes = std::as_writable_bytes(std::span(words));
  if (planner.call.kind != OpKind::SpaceToBatchND && planner.call.input(2)) {
    std::memcpy(bytes.data(), planner.constantInput(2).bytes.data(), width);
  } else if (output.isQuantized()) {
    storeInteger(output.type, bytes.data(), 0, output.zeroPoint());
  }
  for (std::size_t i = width; i < bytes.size(); ++i) bytes[i] = bytes[i - width];
  if (std::ranges::count(words, words[0]) != 4) unsupported("no shader pads with a value of more than 32 bits");
  return words[0];
}

void setDequantization(Planner& planner, Dispatch& dispatch, const TensorRef& table, Integer rowLength) {
  const Integer run = scaleRunOf(table).value_or(0);
  const bool fits = table.blocks ? run > 0 && rowLength % run == 0
                                 : run > 0 && (!table.isPerChannel() || table.quantization->axis == 0);
  if (!fits) unsupported("its scales do not fit the rows of its table");
  // Old converters stored symmetric int8 values as uint8.
  const bool mislabelled = table.type == ElementType::UInt8 && table.zeroPoint() == 0;
  dispatch.bind(A, dispatch.sources[A], mislabelled ? ElementType::Int8 : table.type);
  dispatch.set({{"dequantizes", true}});
  bindScales(planner, dispatch, table);
}

/// Repeats a gather for each piece of a table that is too large for one binding.
void splitTable(Planner& planner, const TensorRef& table, Integer rowLength) {
  constexpr Integer kAlignedRows = 32;  // So many take a multiple of 16 bytes, also at 4 bits.
  const auto bytesIn = [&](Integer rows) { return *byteSize(table.type, rows * rowLength); };
  const Integer rows = table.count() / rowLength;
  const Integer step = planner.traits.operandBytes / bytesIn(kAlignedRows) * kAlignedRows;
  if (bytesIn(rows) <= planner.traits.operandBytes || step == 0) return;
  Dispatch piece = planner.plan.dispatches.back();
  planner.plan.dispatches.pop_back();
  for (Integer first = 0; first < rows; first += step) {
    piece.arguments.lowestIndex = static_cast<int>(first);
    piece.arguments.indexCount = static_cast<int>(std::min(step, rows - first));
    piece.arguments.firstA = static_cast<int>(first * piece.constants.at("sliceUnits"));
    piece.sources[A].firstByte = bytesIn(first);
    piece.sources[A].bytes = bytesIn(piece.arguments.indexCount);
    planner.plan.dispatches.push_back(piece);
  }
}

}  // namespace

Plan planCopy(const Layout& from, const Layout& into, const Shape& extents, ElementType type, const Traits& traits) {
  const OpCall none;
  Planner planner(none, traits);
  if (elementCount(extents) == 0) return {};
  Dispatch& dispatch = addCopy(planner, {}, from, into, extents, bytesOf(type));
  if (traits.rounds(type)) dispatch.roundToFloat16(Out);
  return planner.finish();
}

void planReshape(Planner& planner) {
  const TensorRef& output = planner.call.output();
  addCopy(planner, {}, {}, {}, {output.count()}, bytesOf(output.type));
  planner.plan.description = "copy";
}

void planViews(Planner& planner) {
  const OpCall& call = planner.call;
  const std::vector<shapes::View> views = shapes::viewsOf(call);
  for (std::size_t slot = 0; slot < views.size(); ++slot) {
    if (call.output(slot).count() == 0) continue;
    addCopy(planner, {shapes::viewedSlot(call.kind), slot}, {views[slot].layout}, {}, views[slot].walk,
            bytesOf(call.output(slot).type));
  }
  planner.plan.description = "strided copy";
}

void planJoin(Planner& planner) {
  const OpCall& call = planner.call;
  const TensorRef& output = call.output();
  const auto [outer, extent, inner] =
      shapes::splitAt(output.shape, shapes::resolveAxis(call.attributes.integer("axis"), output.rank()));
  Integer first = 0;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const TensorRef& part = call.input(slot);
    if (part.count() == 0) continue;
    const bool rescales = rescalesPart(call, slot);
    Dispatch& dispatch = addCopy(planner, {slot}, {}, {Layout::Strided{first, {extent * inner, 1}}},
                                 {outer, part.count() / outer}, bytesOf(output.type), rescales ? 1 : 0);
    first += part.count() / outer;
    if (!rescales) continue;
    const OpCall alone{call.kind, call.attributes.with("axis", Integer{0}), call.activation, {part}, {output}};
    dispatch.bind(C, planner.pack(tableOf(alone)), part.type);
    dispatch.set({{"translates", true}});
  }
  planner.plan.description = "strided copy of each part";
}

void planPad(Planner& planner) {
  const OpCall& call = planner.call;
  const bool mirrors = call.kind == OpKind::MirrorPad;
  const Integer repeated = call.attributes.text("mode") == "REFLECT" ? 0 : 1;
  std::vector<Remapping> remappings;
  for (const shapes::AxisPadding& padding : shapes::paddingsOf(call)) {
    const Integer last = (call.input(0).shape[remappings.size()] - 1) * padding.step;
    const Remapping remapping = [=](Integer position) -> Integer {
      const Integer i = position - padding.before;
      if (mirrors) return i < 0 ? -i - repeated : i > last ? 2 * last - i + repeated : i;
      return i < 0 || i > last || i % padding.step != 0 ? -1 : i / padding.step;
    };
    remappings.push_back(padding.before == 0 && padding.after == 0 && padding.step == 1 ? nullptr : remapping);
  }
  addRemapping(planner, std::move(remappings)).arguments.fill = paddingWord(planner);
  planner.plan.description = "padded copy";
}

void planNearestResize(Planner& planner) {
  std::vector<Remapping> remappings(1);
  for (const int axis : {1, 2}) {
    remappings.emplace_back(
        [sampler = reference::samplerOf(planner.call, axis)](Integer i) { return sampler.nearest(i); });
  }
  addRemapping(planner, std::move(remappings));
  planner.plan.description = "nearest resize";
}

/// SpaceToBatchND and BatchToSpaceND. Both loop over the unbatched tensor: the padded input, or the cropped result.
void planBlocks(Planner& planner) {
  const OpCall& call = planner.call;
  const bool toBatch = call.kind == OpKind::SpaceToBatchND;
  const Shape& space = (toBatch ? call.input(0) : call.output()).shape;
  const Shape& batched = (toBatch ? call.output() : call.input(0)).shape;
  const std::vector<Integer> block = call.input(1).integers();
  const std::vector<Integer> edges = call.input(2).integers();
  const std::vector<Integer> spaceStrides = denseStrides(space);
  const std::vector<Integer> batchedStrides = denseStrides(batched);
  const std::vector<Integer> blockStrides = denseStrides(block);
  const auto ordered = [toBatch](Integer inSpace, Integer inBatch) {
    return toBatch ? std::array{inSpace, inBatch} : std::array{inBatch, inSpace};
  };

  std::vector<TabulatedAxis> leading{
      {space[0], [=](Integer i) { return ordered(i * spaceStrides[0], i * batchedStrides[0]); }}};
  for (std::size_t axis = 1; axis <= block.size(); ++axis) {
    const Integer size = block[axis - 1];
    const Integer phaseStride = blockStrides[axis - 1] * space[0] * batchedStrides[0];
    const auto offsets = [=, before = edges[2 * axis - 2]](Integer i) {
      const Integer padded = toBatch ? i : i + before;
      const Integer inSpace = padded - before < space[axis] ? std::max<Integer>(padded - before, -1) : -1;
      return ordered(inSpace * spaceStrides[axis], padded % size * phaseStride + padded / size * batchedStrides[axis]);
    };
    leading.push_back({toBatch ? batched[axis] * size : space[axis], offsets});
  }
  Dispatch& dispatch = addTabulatedCopy(planner, leading);
  if (toBatch) dispatch.arguments.fill = paddingWord(planner);
  planner.plan.description = "copy of blocks";
}

void planGather(Planner& planner) {
  const OpCall& call = planner.call;
  const bool embeds = call.kind == OpKind::EmbeddingLookup;
  const TensorRef& data = call.input(embeds ? 1 : 0);
  const TensorRef& indices = call.input(embeds ? 0 : 1);
  const bool dequantizes = data.type != call.output().type;
  planner.needTypes(
      bytesOf(indices.type) >= 4 &&
      (dequantizes ? holdsFloats(call.output()) && isInteger(data.type) && bitsOf(data.type) <= 16 : !data.blocks));
  const auto [batchAxes, axis] = call.kind == OpKind::Gather ? shapes::gatherAxesOf(call) : shapes::GatherAxes();
  const Integer indexedAxes = call.kind == OpKind::GatherND ? indices.dim(-1) : 1;
  if (indexedAxes > 4) unsupported("no shader indexes more than four axes");
  const Integer batches = elementCount(shapes::axesOf(data.shape, 0, batchAxes));
  const Integer slabs = elementCount(shapes::axesOf(data.shape, batchAxes, axis));
  const Integer picks = indices.count() / indexedAxes / batches;
  const Integer width = bytesOf(call.output().type);
  const Integer slice = elementCount(shapes::axesOf(data.shape, axis + indexedAxes));
  const Integer unit = dequantizes ? width : unitDividing(slice * width);
  const Integer sliceUnits = slice * width / unit;
  const Integer slab = elementCount(shapes::axesOf(data.shape, axis)) * width / unit;
  if (data.count() * width / unit > INT32_MAX) unsupported("its table is too large for a shader");

  Dispatch& dispatch = addMoveDispatch(planner, "gather", {embeds ? 1U : 0U}, call.output().count() * width, unit);
  planner.bindInput(dispatch, B, embeds ? 0 : 1);
  dispatch.sources[C] = {Source::Kind::Fault};
  setWalk(dispatch, mergeAxes({{batches, {slabs * slab, picks}}, {slabs, {slab}}, {picks, {0, 1}}, {sliceUnits, {1}}}));
  dispatch.set({{"indexWords", bytesOf(indices.type) / 4}, {"indexedAxes", indexedAxes}, {"sliceUnits", sliceUnits}});
  for (Integer i = 0; i < indexedAxes; ++i) dispatch.set({{fmt::format("indexedExtent{}", i), data.shape[axis + i]}});
  dispatch.arguments.indexCount = static_cast<int>(slab / sliceUnits);
  if (dequantizes) setDequantization(planner, dispatch, data, slice);
  if (batches * slabs == 1) splitTable(planner, data, slice);
  for (const Dispatch& each : planner.plan.dispatches)
    planner.needRoom(each.sources[A].bytes.value_or(*byteSize(data.type, data.count())));
  planner.plan.description = dequantizes ? "gather that dequantises" : "gather";
}

void planUpdate(Planner& planner) {
  const OpCall& call = planner.call;
  const Shape& shape = call.output().shape;
  const Shape& window = call.input(1).shape;
  const Integer width = bytesOf(call.output().type);
  planner.needTypes(call.input(2).type == ElementType::Int32 || call.input(2).type == ElementType::Int64);
  if (shape.size() >= kWalkAxes) unsupported("no shader updates a tensor of more than {} axes", kWalkAxes - 1);
  if (window != shape) addCopy(planner, {}, {}, {}, {call.output().count()}, width);

  const std::vector<Integer> strides = denseStrides(shape);
  Integer alignment = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    alignment |= window[axis] < shape[axis] ? strides[axis] * width : 0;
  Dispatch& dispatch = addCopy(planner, {1}, {}, {Layout::Strided{0, strides}}, window, width, alignment);
  planner.plan.description = "copy with an update";
  if (window == shape) return;
  std::vector<std::array<std::int32_t, 2>> axes(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    axes[axis] = {static_cast<std::int32_t>(shape[axis] - window[axis]),
                  static_cast<std::int32_t>(strides[axis] * width / dispatch.constants.at("unit"))};
  }
  dispatch.written.reset();
  dispatch.set({{"displaced", true}, {"indexWords", bytesOf(call.input(2).type) / 4}});
  dispatch.arguments.fill = static_cast<int>(axes.size());
  planner.bindInput(dispatch, B, 2);
  dispatch.sources[C] = planner.pack({"axes", 8 * std::ssize(axes), {}, [axes] { return Bytes::copyOf(axes); }});
}

}  // namespace passlens::runtime::vulkan
