#include "core/ops/OperatorTable.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/ops/Costs.h"
#include "core/ops/shapes/ShapeRules.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Parsing.h"

namespace passlens {
namespace {

constexpr int kClamps = 1;
constexpr int kSideEffects = 2;

struct Row {
  std::string_view name, fileName;
  int code;
  std::string_view optionsTable, inputs, outputs;
  OpCategory category;
  ShapeRule shapeRule;
  CostRule costRule;
  int traits;
};

constexpr Row kRows[] = {
#define OP(name, fileName, code, options, inputs, outputs, category, shapeRule, costRule, traits) \
  {#name, fileName, code, options, inputs, outputs, OpCategory::category, shapes::shapeRule, costs::costRule, traits},
#include "core/ops/Operators.def"
#undef OP
};

constexpr std::array<std::pair<Activation, OpKind>, 3> kActivations{{
    {Activation::ReLU, OpKind::ReLU},
    {Activation::ReLUN1To1, OpKind::ReLUN1To1},
    {Activation::ReLU6, OpKind::ReLU6},
}};

std::vector<OperandRole> parseRoles(std::string_view list) {
  std::vector<OperandRole> roles;
  for (const std::string_view word : split(list, " ")) {
    const auto has = [&](char mark) { return word.find(mark) != std::string_view::npos; };
    roles.push_back(
        {word.substr(0, word.find_first_of("?*!#@+")), has('?'), has('*'), has('!'), has('#'), has('@'), has('+')});
  }
  return roles;
}

const OperandRole* roleOf(const std::vector<OperandRole>& roles, std::size_t slot) {
  if (slot < roles.size()) return &roles[slot];
  return !roles.empty() && roles.back().variadic ? &roles.back() : nullptr;
}

std::optional<std::size_t> slotWith(const std::vector<OperandRole>& roles, bool OperandRole::* mark) {
  const auto found = std::ranges::find(roles, true, mark);
  return found == roles.end() ? std::nullopt : std::optional<std::size_t>(found - roles.begin());
}

void checkSlots(const std::vector<OperandRole>& roles, const std::vector<TensorRef>& tensors, std::string_view side,
                bool allowsGaps) {
  require(tensors.empty() || roleOf(roles, tensors.size() - 1), "has {} {}s, but takes at most {}", tensors.size(),
          side, roles.size());
  for (std::size_t slot = 0; slot < std::max(roles.size(), tensors.size()); ++slot) {
    const OperandRole& role = *roleOf(roles, slot);
    const bool listed = slot < tensors.size();
    const bool mayLack = role.optional || (role.variadic && (!listed || allowsGaps));
    require((listed && tensors[slot]) || mayLack, "its {} {} ({}) is missing", side, slot, role.name);
  }
}

}  // namespace

const OperandRole* OperatorInfo::inputRole(std::size_t slot) const { return roleOf(inputs, slot); }
const OperandRole* OperatorInfo::outputRole(std::size_t slot) const { return roleOf(outputs, slot); }
std::optional<std::size_t> OperatorInfo::biasSlot() const { return slotWith(inputs, &OperandRole::bias); }
std::optional<std::size_t> OperatorInfo::kernelSlot() const { return slotWith(inputs, &OperandRole::kernel); }

std::span<const OperatorInfo> allOperators() {
  static const std::vector<OperatorInfo> kTable = [] {
    std::vector<OperatorInfo> table;
    for (const Row& row : kRows) {
      table.push_back({static_cast<OpKind>(table.size()), row.name, row.fileName, row.code, row.optionsTable,
                       parseRoles(row.inputs), parseRoles(row.outputs), row.category, row.shapeRule, row.costRule,
                       (row.traits & kClamps) != 0, (row.traits & kSideEffects) != 0});
    }
    return table;
  }();
  return kTable;
}

const OperatorInfo& infoOf(OpKind kind) { return allOperators()[static_cast<std::size_t>(kind)]; }

std::string_view nameOf(OpCategory category) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"convolution", "product", "recurrent", "pooling", "activation", "normalisation", "arithmetic", "reduction",
       "shape", "movement", "conversion", "control", "state", "custom", "other"});
  return kNames[static_cast<std::size_t>(category)];
}

std::optional<OpKind> opKindNamed(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, OpKind> byName;
    for (const OperatorInfo& info : allOperators()) byName.emplace(info.name, info.kind);
    return byName;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? std::nullopt : std::optional(found->second);
}

OpKind opKindWithCode(int code, std::string_view customCode) {
  for (const OperatorInfo& info : allOperators()) {
    if (info.code != code || code == kNoCode) continue;
    if (code != kCustomCode || info.fileName == customCode) return info.kind;
  }
  return code == kCustomCode ? OpKind::Custom : OpKind::Unknown;
}

OpKind opKindOf(Activation activation) { return kActivations.at(static_cast<std::size_t>(activation) - 1).second; }

std::optional<Activation> activationOf(OpKind kind) {
  for (const auto& [activation, op] : kActivations) {
    if (op == kind) return activation;
  }
  return std::nullopt;
}

void checkOperands(const OpCall& call) {
  const OperatorInfo& info = infoOf(call.kind);
  if (call.kind == OpKind::LSTM && call.attributes.text("kernel_type") == "BASIC") {
    static const auto kInputs = parseRoles("input previous_activation weights bias previous_state");
    static const auto kOutputs = parseRoles("activation state concat_scratch activation_scratch");
    checkSlots(kInputs, call.inputs, "input", false);
    checkSlots(kOutputs, call.outputs, "output", false);
    return;
  }
  const bool opaque = info.category == OpCategory::Custom || info.category == OpCategory::Control;
  checkSlots(info.inputs, call.inputs, "input", opaque);
  checkSlots(info.outputs, call.outputs, "output", opaque);
}

InferredShapes inferShapes(const OpCall& call) {
  checkOperands(call);
  const OperatorInfo& info = infoOf(call.kind);
  if (!info.shapeRule) return std::nullopt;
  // Reshape falls back on its option if its second input is no list of integers.
  const bool mayBeFloat = call.kind == OpKind::Range || call.kind == OpKind::Reshape;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const TensorRef& input = call.inputs[slot];
    if (!input) continue;
    const OperandRole& role = *info.inputRole(slot);
    require(!role.shapesResult || !input.sparsity, "its input {} ({}) settles a shape, and so cannot be sparse", slot,
            role.name);
    require(!role.shapesResult || !isFloat(input.type) || mayBeFloat,
            "its input {} ({}) must hold integers, but has type {}", slot, role.name, nameOf(input.type));
    if (!input.isStatic() || (role.shapesResult && !input.hasBytes)) return std::nullopt;
  }

  InferredShapes shapes = info.shapeRule(call);
  if (!shapes) return shapes;
  require(shapes->size() == call.outputs.size(), "has {} outputs, but gives {}", call.outputs.size(), shapes->size());
  for (const Shape& shape : *shapes) {
    if (shape.size() > limits::kRank || elementCount(shape) == kDynamic) {
      invalid("its output shape {} is negative or too large", shapeText(shape));
    }
  }
  return shapes;
}

std::int64_t macsOf(const OpCall& call) try {
  const CostRule rule = infoOf(call.kind).costRule;
  return rule ? rule(call) : 0;
} catch (const InvalidInput&) {
  return 0;
}

}  // namespace passlens
