// Where operators that only move elements put them, for the reference back end and the emitter alike.
#pragma once

#include <array>

#include "core/ops/shapes/Views.h"

namespace passlens::runtime::reference::structural {

/// The elements of a pad's input that survive any cropping, and their places in the padded tensor.
struct Placement {
  shapes::View from, into;
};
std::optional<Placement> paddedPlacementOf(const OpCall& call, const Shape& paddedShape);

/// For each part of a Concatenation or Pack whose result is not empty, where it lies in that.
std::vector<shapes::View> placesOfParts(const OpCall& call);
/// For a part that rescalesPart(): the result's byte for each of its own.
std::array<std::uint8_t, 256> rescalingOfPart(const OpCall& call, std::size_t slot);

/// The shape by which an operand of a Select or SelectV2 broadcasts.
Shape selectOperandShape(const OpCall& call, std::size_t slot);

}  // namespace passlens::runtime::reference::structural
