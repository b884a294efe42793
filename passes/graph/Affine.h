// What the passes share that fold arithmetic by a constant into the weights of a linear operator.
#pragma once

#include <array>

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

inline constexpr std::array kLinearOperators{OpKind::Conv2D, OpKind::DepthwiseConv2D, OpKind::TransposeConv,
                                             OpKind::FullyConnected};
inline constexpr std::array kArithmeticOperators{OpKind::Mul, OpKind::Div, OpKind::Add, OpKind::Sub};

/// x * scale + shift.
struct Affine {
  double scale = 1;
  double shift = 0;
};

/// Whether the object is a constant, or becomes one when lowering expands it.
bool isWeight(const Module& module, ObjectId object);

/// Of a linear operator whose filter has at least two axes.
std::int64_t outputChannels(const Module& module, const Operation& linear);

/// Why a Mul, Div, Add or Sub with its constant in that slot cannot go into the weights, as far as that is the same
/// before and after the linear operator.
std::optional<std::string> obstacleToFolding(const Module& module, const Operation& linear, const Operation& arithmetic,
                                             std::size_t constantSlot);

/// What such arithmetic does to each channel.
std::vector<Affine> affineMaps(const Module& module, const Operation& arithmetic, std::size_t constantSlot,
                               std::int64_t channels);

/// New float32 values for a linear operator. They become new constants, because other operators may share the old.
struct Weights {
  Weights(const Module& module, const Operation& linear, std::span<const Affine> maps);

  bool areFinite() const;
  void store(Editor& editor, Operation& linear) &&;

  Tensor oldFilter;
  Buffer filter;  ///< To be filled in. Empty if no map scales.
  std::vector<double> bias;
};

}  // namespace passlens::passes
