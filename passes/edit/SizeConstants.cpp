#include "passes/edit/SizeConstants.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"

namespace passlens::passes {
namespace {

bool isOneOf(OpKind kind, std::initializer_list<OpKind> kinds) { return std::ranges::count(kinds, kind) > 0; }

/// The divisors that a small constant operand amounts to: its values, or for a Mul their inverses.
std::vector<double> divisorsAt(const Operation& operation, std::size_t slot, const Module& module) {
  constexpr std::int64_t kMostValues = 4;
  ObjectId operand = operation.input(slot);
  if (const std::optional<Producer> widening = producerOf(module, operand);
      widening && widening->operation.kind == OpKind::Dequantize)
    operand = widening->operation.input(0);
  if (!operand || module[operand].count() > kMostValues || !isNumeric(module[operand].type)) return {};
  const std::optional<Tensor> constant = constantValue(module, module[operand]);
  if (!constant) return {};
  std::vector<double> values = realValues(*constant);
  if (operation.kind == OpKind::Mul) std::ranges::transform(values, values.begin(), [](double x) { return 1 / x; });
  return values;
}

/// Loosely enough for a constant in 8 or 16 bits.
bool standsFor(double number, std::int64_t size) { return std::abs(number - size) <= size / 200.0; }

}  // namespace

void SizeConstants::noteResized(const Shape& before, const Shape& after) {
  for (std::size_t axis = 0; axis < std::min(before.size(), after.size()); ++axis) {
    if (before[axis] != after[axis] && before[axis] > 1) oldExtents_.insert(before[axis]);
  }
}

void SizeConstants::update(Operation& operation, const Module& before, Builder& builder) {
  follow(operation, before, builder.module());
  if (!isOneOf(operation.kind, {OpKind::Mul, OpKind::Div, OpKind::FloorDiv, OpKind::FloorMod})) return;
  for (std::size_t slot = operation.kind == OpKind::Mul ? 0 : 1; slot < 2; ++slot) {
    const ObjectId dividend = operation.input(1 - slot);
    const std::vector<double> divisors = divisorsAt(operation, slot, before);
    if (const auto sum = sums_.find(dividend);
        sum != sums_.end() && divisors.size() == 1 && standsFor(divisors[0], sum->second.before)) {
      const Object& count = before[operation.inputs[slot]];
      const auto terms = static_cast<float>(sum->second.after);
      require(count.type == ElementType::Float32, "it divides a Sum in {} by its {} terms, and there would be {}",
              nameOf(count.type), sum->second.before, sum->second.after);
      operation.inputs[slot] = builder.reals({operation.kind == OpKind::Mul ? 1 / terms : terms}, count.shape);
    } else if (positions_.contains(dividend)) {
      for (const std::int64_t extent : oldExtents_) {
        require(std::ranges::none_of(divisors, [&](double each) { return standsFor(each, extent); }),
                "it divides a position by {}, which is an old extent; replace that constant first", extent);
      }
    }
  }
}

void SizeConstants::follow(const Operation& operation, const Module& before, const Module& after) {
  using enum OpKind;
  const ObjectId data = operation.input(0);
  if (!data || !operation.outputs[0]) return;
  if (isOneOf(operation.kind, {Sum, ArgMax, ArgMin})) {
    Terms terms{1, 1};
    const auto rank = static_cast<std::int64_t>(before[data].shape.size());
    std::set<std::int64_t> axes;
    for (const std::int64_t axis : constantIntegers(before, operation.input(1)).value_or(passlens::Shape()))
      axes.insert(axis < 0 ? axis + rank : axis);
    for (const std::int64_t axis : axes) {
      if (axis < 0 || axis >= rank || after[data].rank() != rank) return;
      terms = {terms.before * before[data].shape[axis], terms.after * after[data].shape[axis]};
    }
    if (terms.before == terms.after || terms.before <= 1 || terms.after <= 0) return;
    if (operation.kind == Sum) sums_[operation.outputs[0]] = terms;
    if (operation.kind != Sum) positions_.insert(operation.outputs[0]);
  } else if (isOneOf(operation.kind, {TopKV2, Where}) && before[data].shape != after[data].shape) {
    positions_.insert(operation.outputs.back());
  } else if (sums_.contains(data) &&
             isOneOf(operation.kind, {Reshape, Squeeze, ExpandDims, Transpose, Quantize, Dequantize})) {
    sums_[operation.outputs[0]] = sums_[data];
  } else if (isOneOf(operation.kind, {Gather, GatherND})
                 ? positions_.contains(data)
                 : std::ranges::any_of(operation.inputs, [&](ObjectId id) { return positions_.contains(id); })) {
    for (const ObjectId result : operation.outputs) {
      if (result) positions_.insert(result);
    }
  }
}

}  // namespace passlens::passes
