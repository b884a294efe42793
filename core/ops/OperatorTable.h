#pragma once

#include <optional>

#include "core/ops/OpCall.h"

namespace passlens {

enum class OpCategory : std::uint8_t {
  Convolution,
  Product,
  Recurrent,
  Pooling,
  Activation,
  Normalisation,
  Arithmetic,
  Reduction,
  Shape,
  Movement,
  Conversion,
  Control,
  State,
  Custom,
  Other,
};

struct OperandRole {
  std::string_view name;
  bool optional = false;
  bool variadic = false;
  bool updated = false;       ///< A variable or resource that the operator touches in place.
  bool shapesResult = false;  ///< The shape rule reads its values.
  bool kernel = false;
  bool bias = false;
};

/// One static shape for each output, or nothing if only running the operator can tell.
using InferredShapes = std::optional<std::vector<Shape>>;

/// Called through inferShapes(), so all required inputs are present and static, and those marked # have bytes.
/// Throws InvalidInput for shapes or attributes that do not fit; kernels rely on that and do not check again.
using ShapeRule = InferredShapes (*)(const OpCall&);

/// Multiply-accumulates.
using CostRule = std::int64_t (*)(const OpCall&);

constexpr int kCustomCode = 32;
constexpr int kNoCode = INT32_MIN;

/// A row of Operators.def.
struct OperatorInfo {
  OpKind kind;
  std::string_view name;      ///< "Conv2D".
  std::string_view fileName;  ///< "CONV_2D", or a custom code.
  int code;                   ///< Negative ones exist only in .circle.
  std::string_view optionsTable;
  std::vector<OperandRole> inputs;
  std::vector<OperandRole> outputs;
  OpCategory category;
  ShapeRule shapeRule;  ///< Null if PassLens knows none; the stored shapes are then trusted.
  CostRule costRule;
  bool clamps;       ///< It can take an Activation.
  bool sideEffects;  ///< It must keep its place and may not be folded, merged or dropped.

  /// The role of a slot; a variadic role serves all later slots. Null past the end.
  const OperandRole* inputRole(std::size_t slot) const;
  const OperandRole* outputRole(std::size_t slot) const;
  std::optional<std::size_t> biasSlot() const;
  std::optional<std::size_t> kernelSlot() const;
};

std::span<const OperatorInfo> allOperators();
const OperatorInfo& infoOf(OpKind kind);
inline std::string_view nameOf(OpKind kind) { return infoOf(kind).name; }
std::string_view nameOf(OpCategory category);

std::optional<OpKind> opKindNamed(std::string_view name);
/// OpKind::Custom or OpKind::Unknown where the table has no row.
OpKind opKindWithCode(int code, std::string_view customCode);

/// The op that stands for an activation in a tree, and the reverse.
OpKind opKindOf(Activation activation);
std::optional<Activation> activationOf(OpKind kind);

/// Throws InvalidInput if a required operand is missing or there are too many.
void checkOperands(const OpCall& call);

/// Checks the operands and applies the shape rule. Nothing if there is no rule, an input is not static, or the shapes
/// depend on values that the call does not have.
InferredShapes inferShapes(const OpCall& call);

/// Multiply-accumulates, or 0 where the shapes do not tell.
std::int64_t macsOf(const OpCall& call);

}  // namespace passlens
