#include "passes/graph/Relayout.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Views.h"
#include "core/tensor/TensorValues.h"

namespace passlens::passes {
namespace {

enum class Argument : std::uint8_t {
  Feature,  ///< Broadcasts against the result.
  Axes,
  PerAxis,
  PairPerAxis,
  Unchanged,
};

/// By slot. Empty for an operator that depends on its layout.
std::vector<Argument> argumentsOf(const Module& module, const Operation& operation) {
  using enum OpKind;
  using enum Argument;
  // clang-format off
  switch (operation.kind) {
    case Abs: case Add: case AddN: case Cast: case Ceil: case Concatenation: case Cos: case Dequantize: case Div:
    case ELU: case Exp: case Floor: case GELU: case HardSwish: case LeakyReLU: case Log: case Logistic: case Maximum:
    case Minimum: case Mul: case Neg: case Pow: case PReLU: case Quantize: case ReLU: case ReLU0To1: case ReLU6:
    case ReLUN1To1: case Round: case Rsqrt: case Sin: case Sqrt: case Square: case SquaredDifference: case Sub:
    case Tanh:
      return std::vector(operation.inputs.size(), Feature);
    case Pad: case PadV2: case MirrorPad:
      return {Feature, PairPerAxis, Unchanged};
    case Slice:
      return {Feature, PerAxis, PerAxis};
    case Split:
      return {Axes, Feature};
    case SplitV:
      return {Feature, Unchanged, Axes};
    case Mean: case Sum: case ReduceMax: case ReduceMin:
      // How LiteRT rounds an integer mean depends on its axes.
      if (operation.attributes.flag("keep_dims") && module[operation.input(0)].type == ElementType::Float32)
        return {Feature, Axes};
      return {};
    default:
      return {};
  }
  // clang-format on
}

bool isPermutableConstant(const Module& module, ObjectId id) {
  return isConstant(module, id) && !module[module[id].bag].sparsity && bytesOf(module[id].type) > 0;
}

ObjectId addPermutedConstant(Editor& editor, ObjectId id, const Permutation& axes) {
  const Object& object = editor.module()[id];
  const Tensor old = constantValue(editor.module(), object).value();
  const shapes::View view = shapes::permutedView(shapes::joined(Shape(axes.size() - old.rank(), 1), old.shape), axes);
  Buffer data(old.data.size());
  gather({view.layout}, view.walk, bytesOf(old.type), old.data.data(), data.data());
  return editor.addConstant({{old.type, view.shape, old.quantization}, std::move(data).freeze()}, object.name,
                            ObjectKind::Tensor, object.origins);
}

}  // namespace

Permutation inverseOf(const Permutation& permutation) {
  Permutation inverse(permutation.size());
  for (std::size_t axis = 0; axis < permutation.size(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Shape permuted(const Shape& perAxis, const Permutation& permutation, std::size_t width) {
  Shape result(perAxis.size());
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = perAxis[permutation[i / width] * width + i % width];
  return result;
}

std::optional<std::vector<std::size_t>> featureSlots(const Module& module, const Operation& operation, int rank) {
  const std::vector<Argument> arguments = argumentsOf(module, operation);
  const auto isFeature = [&](ObjectId id) {
    return id && module[id].ranked && module[id].rank() == rank && !module[id].isPerChannel() && isSteady(module, id);
  };
  const auto isAxis = [&](std::int64_t axis) { return -rank <= axis && axis < rank; };
  if (operation.inputs.size() > arguments.size() || !isAxis(operation.attributes.integer("axis"))) return std::nullopt;
  for (const ObjectId result : operation.outputs) {
    if (!isFeature(result) || !ownsItsBag(module, result)) return std::nullopt;
  }
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) {
    const ObjectId input = operation.inputs[slot];
    if (arguments[slot] == Argument::Unchanged) {
      // A value of this rank may itself be about to change its layout.
      if (isFeature(input) && !isConstant(module, input)) return std::nullopt;
    } else if (arguments[slot] != Argument::Feature) {
      const std::optional<Shape> values = constantIntegers(module, input);
      const int length = arguments[slot] == Argument::PairPerAxis ? 2 * rank : rank;
      if (!values ||
          (arguments[slot] == Argument::Axes ? !std::ranges::all_of(*values, isAxis) : std::ssize(*values) != length)) {
        return std::nullopt;
      }
    } else if (isPermutableConstant(module, input)) {
      if (module[input].rank() > rank || module[input].isPerChannel()) return std::nullopt;
    } else if (input && module[input].count() == 1 && module[input].rank() < rank) {
      continue;
    } else if (isFeature(input) && !isConstant(module, input)) {
      slots.push_back(slot);
    } else {
      return std::nullopt;
    }
  }
  return slots.empty() ? std::nullopt : std::optional(slots);
}

void permuteArguments(Editor& editor, const Operation& original, Operation& moved, const Permutation& permutation) {
  const Module& module = editor.module();
  const Permutation inverse = inverseOf(permutation);
  const auto movedAxis = [&](std::int64_t axis) { return permutation[shapes::resolveAxis(axis, permutation.size())]; };
  if (moved.attributes.find("axis"))
    moved.attributes = moved.attributes.with("axis", movedAxis(moved.attributes.integer("axis")));

  const std::vector<Argument> arguments = argumentsOf(module, original);
  for (std::size_t slot = 0; slot < original.inputs.size(); ++slot) {
    const ObjectId input = original.inputs[slot];
    if (arguments[slot] == Argument::Unchanged) continue;
    if (arguments[slot] == Argument::Feature) {
      if (isConstant(module, input) && module[input].count() != 1)
        moved.inputs[slot] = addPermutedConstant(editor, input, inverse);
      continue;
    }
    Shape values = *constantIntegers(module, input);
    if (arguments[slot] == Argument::Axes) {
      std::ranges::transform(values, values.begin(), movedAxis);
    } else {
      values = permuted(values, inverse, values.size() / inverse.size());
    }
    const Tensor argument =
        fromRealValues({module[input].type, module[input].shape}, std::vector<double>(values.begin(), values.end()));
    moved.inputs[slot] = editor.addConstant(argument, module[input].name, ObjectKind::Tensor, module[input].origins);
  }
}

}  // namespace passlens::passes
