#include "runtime/backends/reference/structural/Placements.h"

#include <cmath>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/tensor/TensorValues.h"

namespace passlens::runtime::reference::structural {

std::optional<Placement> paddedPlacementOf(const OpCall& call, const Shape& paddedShape) {
  const TensorRef& input = call.input(0);
  const std::vector<shapes::AxisPadding> paddings = shapes::paddingsOf(call);
  shapes::View from{.layout = {0, denseStrides(input.shape)}};
  shapes::View into{.layout = {0, denseStrides(paddedShape)}};
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto [before, after, step] = paddings[axis];
    const auto cropped = [&, step = step](std::int64_t amount) { return amount < 0 ? (step - 1 - amount) / step : 0; };
    const std::int64_t kept = input.shape[axis] - cropped(before) - cropped(after);
    if (kept <= 0) return std::nullopt;
    from.walk.push_back(kept);
    from.layout.offset += cropped(before) * from.layout.strides[axis];
    into.layout.offset += (before + cropped(before) * step) * into.layout.strides[axis];
    if (kept > 1) into.layout.strides[axis] *= step;
  }
  into.walk = from.walk;
  return Placement{from, into};
}

std::vector<shapes::View> placesOfParts(const OpCall& call) {
  const TensorRef& result = call.output();
  const auto [outer, extent, inner] =
      shapes::splitAt(result.shape, shapes::resolveAxis(call.attributes.integer("axis"), result.rank()));
  std::vector<shapes::View> places;
  places.reserve(call.inputs.size());
  std::int64_t offset = 0;
  for (const TensorRef& part : call.inputs) {
    places.push_back({.walk = {outer, part.count() / outer}, .layout = {offset, {extent * inner, 1}}});
    offset += part.count() / outer;
  }
  return places;
}

std::array<std::uint8_t, 256> rescalingOfPart(const OpCall& call, std::size_t slot) {
  const TensorRef& input = call.input(slot);
  const TensorRef& output = call.output();
  const float ratio = input.scale() * (1.0F / output.scale());
  const float offset = -static_cast<float>(input.zeroPoint()) * ratio;
  std::array<std::uint8_t, 256> rescaled{};
  const IntegerRange range = rangeOf(input.type);
  for (std::int64_t value = range.min; value <= range.max; ++value) {
    storeValue(input.type, reinterpret_cast<std::byte*>(rescaled.data()), value & 255,
               double{std::round(value * ratio + offset)} + output.zeroPoint());
  }
  return rescaled;
}

Shape selectOperandShape(const OpCall& call, std::size_t slot) {
  // The condition of the older operator lines up with the first axis.
  Shape shape = call.input(slot).shape;
  if (call.kind == OpKind::Select) shape.resize(call.output().rank(), 1);
  return shape;
}

}  // namespace passlens::runtime::reference::structural
