#include "passes/fitting/IntegerBounds.h"

#include <algorithm>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "passes/fitting/OperatorSets.h"

namespace passlens::passes {
namespace {

bool isPlainInteger(const TensorSpec& spec) {
  return spec.type == ElementType::Bool || (isInteger(spec.type) && !spec.isQuantized());
}

Bounds boundsOfType(ElementType type) {
  if (!isInteger(type) && type != ElementType::Bool) return {-HUGE_VAL, HUGE_VAL};
  return {static_cast<double>(rangeOf(type).min), static_cast<double>(rangeOf(type).max)};
}

Bounds spanning(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }

}  // namespace

bool Bounds::fit(ElementType type) const {
  return least >= boundsOfType(type).least && most <= boundsOfType(type).most;
}

bool isIndexOperand(OpKind kind, std::size_t slot) {
  const OperandRole* role = infoOf(kind).inputRole(slot);
  return role &&
         (role->shapesResult || role->name == "indices" || role->name == "start_indices" || role->name == "axis");
}

IntegerBounds::IntegerBounds(const Module& module) : module_(&module) {
  for (const InstrId instr : module.program()) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    if (!operation || operation->inputs.empty() || operation->activation != Activation::None) continue;
    for (const ObjectId result : operation->outputs) {
      if (!result || !isPlainInteger(module[result]) || !ownsItsBag(module, result)) continue;
      // A result that may not fit its type may wrap around to any value.
      if (const auto bounds = resultOf(*operation); bounds && bounds->fit(module[result].type))
        known_[result] = *bounds;
    }
  }
}

Bounds IntegerBounds::operator[](ObjectId object) const {
  if (const auto found = known_.find(object); found != known_.end()) return found->second;
  const std::optional<Shape> values = constantIntegers(*module_, object);
  if (!values) return boundsOfType((*module_)[object].type);
  if (values->empty()) return {};
  const auto [least, most] = std::ranges::minmax(*values);
  return {static_cast<double>(least), static_cast<double>(most)};
}

std::optional<Bounds> IntegerBounds::resultOf(const Operation& operation) const {
  using enum OpKind;
  std::vector<Bounds> data;
  for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) {
    const bool isCondition = slot == 0 && (operation.kind == Select || operation.kind == SelectV2);
    if (operation.inputs[slot] && !isIndexOperand(operation.kind, slot) && !isCondition)
      data.push_back((*this)[operation.inputs[slot]]);
  }
  if (data.empty()) return std::nullopt;
  const Bounds a = data.front();
  const Bounds b = data.back();
  Bounds any = a;
  for (const Bounds& other : data) any = spanning({any.least, any.most, other.least, other.most});
  if (copiesElements(operation.kind)) return any;

  const Object& input = (*module_)[operation.input(0)];
  const double count = input.isStatic() ? static_cast<double>(input.count()) : INT32_MAX;
  switch (operation.kind) {
    case Cast:
      return a;
    case ReduceMax:
    case ReduceMin:
      return input.count() > 0 ? std::optional(a) : std::nullopt;
    case Pad:
    case PadV2:
      return spanning({any.least, any.most, 0});
    case Add:
      return Bounds{a.least + b.least, a.most + b.most};
    case Sub:
      return Bounds{a.least - b.most, a.most - b.least};
    case Mul:
      return spanning({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
    case Maximum:
      return Bounds{std::max(a.least, b.least), any.most};
    case Minimum:
      return Bounds{any.least, std::min(a.most, b.most)};
    case Neg:
    case Abs:
    case FloorDiv:
      return Bounds{-a.magnitude(), a.magnitude()};
    case FloorMod:
      return spanning({b.least, b.most, 0});
    case Sum:
      return spanning({a.least * count, a.most * count, 0});
    case Cumsum: {
      const auto axis = constantIntegers(*module_, operation.input(1));
      const double length = axis && input.isStatic() ? operandOf(*module_, operation.input(0)).dim(axis->at(0)) : count;
      return spanning({a.least * length, a.most * length, 0});
    }
    case ArgMax:
    case ArgMin:
      return Bounds{0, count};
    case OpKind::Shape:
      return Bounds{0, INT32_MAX};
    default:
      return std::nullopt;
  }
}

}  // namespace passlens::passes
