#include "passes/fitting/Masks.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

/// With a smaller beta, a Softmax would give a score at the floor some weight.
constexpr float kLeastBeta = 0.01F;

bool passesMaskOn(const Operation& operation) {
  using enum OpKind;
  return operation.activation == Activation::None && !hasOtherActivation(operation) &&
         (copiesElements(operation.kind) || isAmong(operation.kind, std::array{Add, Sub, Maximum, Minimum, PadV2}));
}

/// Where the values of a mask end up.
struct MaskReach {
  std::vector<InstrId> softmaxes;
  bool isSummed = false;      ///< It is added to something on the way.
  bool isSubtracted = false;  ///< Its sign is turned on the way.
  std::optional<std::string> obstacle;
};

MaskReach followMask(const Module& module, InstrId first, ObjectId constant) {
  MaskReach reach;
  std::set<std::pair<InstrId, ObjectId>> seen;
  std::vector<std::pair<InstrId, ObjectId>> pending{{first, constant}};
  while (!pending.empty()) {
    const auto [instr, mask] = pending.back();
    pending.pop_back();
    if (!seen.emplace(instr, mask).second) continue;
    const std::optional<Operation> step = matchOperation(module, instr);
    if (step && step->kind == OpKind::Softmax && step->attributes.real("beta") >= kLeastBeta) {
      reach.softmaxes.push_back(instr);
      continue;
    }
    const bool makesMask = step && instr == first && step->kind == OpKind::Mul && step->activation == Activation::None;
    if (!makesMask && !(step && passesMaskOn(*step))) {
      reach.obstacle = fmt::format("it reaches {}, where its size may matter", describe(module, instr));
      return reach;
    }
    reach.isSummed |= step->kind == OpKind::Add || step->kind == OpKind::Sub;
    reach.isSubtracted |= step->kind == OpKind::Sub && step->input(1) == mask;
    for (const ObjectId result : step->outputs) {
      if (!result || !ownsItsBag(module, result) || isOutput(module, module[result].bag)) {
        reach.obstacle = "it reaches a model output or a shared bag";
        return reach;
      }
      for (const EntityRef reader : consumers(module, result)) pending.emplace_back(parent(module, reader), result);
    }
  }
  if (reach.softmaxes.empty()) reach.obstacle = "it reaches no Softmax";
  return reach;
}

void addScoreFloor(Editor& editor, InstrId instr, float least) {
  const Module& module = editor.module();
  Operation softmax = matchOperation(module, instr).value();
  if (const auto before = producerOf(module, softmax.input(0)); before && before->operation.kind == OpKind::Maximum) {
    const std::optional<Tensor> floor = floatConstant(module, before->operation.input(1));
    if (floor && floor->count() == 1 && floor->as<float>()[0] == least) return;
  }
  Builder builder(editor, instr);
  const ObjectId scores = softmax.input(0);
  softmax.inputs[0] = builder.emitAs(operationOf(OpKind::Maximum, {scores, builder.number(least)}), module[scores]);
  builder.finish(softmax);
}

/// The operand, if it is a constant with a greater magnitude than `largest` that could be a mask.
std::optional<Tensor> largeConstant(const Module& module, const Operation& reader, std::size_t slot, float largest) {
  if (!reader.inputs[slot] || (reader.kind != OpKind::Mul && !passesMaskOn(reader))) return std::nullopt;
  std::optional<Tensor> value = floatConstant(module, reader.inputs[slot]);
  const auto isLarge = [&](float each) { return std::abs(each) > largest; };
  return value && std::ranges::any_of(value->as<float>(), isLarge) ? value : std::nullopt;
}

void clampMask(const Site<Instr>& site, std::size_t slot, const MaskLimits& limits) {
  const Module& module = site.module;
  Operation reader = matchOperation(module, site.id).value();
  const std::optional<Tensor> value = largeConstant(module, reader, slot, limits.largest);
  if (!value) return;
  const ObjectId constant = reader.inputs[slot];
  const auto overflows = [&](float each) { return std::abs(each) > limits.largest; };
  const std::span<const float> old = value->as<float>();
  const std::string fault =
      fmt::format("{} is too large for {}", floatText(*std::ranges::find_if(old, overflows)), limits.tooLargeFor);

  MaskReach reach = followMask(module, site.id, constant);
  // After a Mul the sign depends on the other factor, as in (mask - 1) * 1e9.
  const auto raisesScore = [&](float each) { return overflows(each) && (each > 0) != reach.isSubtracted; };
  if (!reach.obstacle && reader.kind != OpKind::Mul && std::ranges::any_of(old, raisesScore))
    reach.obstacle = "it raises scores, where a mask would lower them";
  if (reach.obstacle) return site.decline(fault + ", but " + *reach.obstacle);

  std::vector<float> clamped(old.begin(), old.end());
  for (float& each : clamped) each = overflows(each) ? std::copysign(limits.value, each) : each;
  Change change = site.begin(fault + ", and only hides scores from a Softmax");
  reader.inputs[slot] = change.addConstant(makeTensor(ElementType::Float32, value->shape, clamped),
                                           module[constant].name, module[constant].kind);
  rewire(change, site.id, reader);
  if (reach.isSummed && limits.addsFloor) {
    for (const InstrId softmax : reach.softmaxes) addScoreFloor(change, softmax, -limits.value / 2);
  }
  change.commit();
}

}  // namespace

void clampMaskOperands(const Site<Instr>& site, const MaskLimits& limits) {
  const std::size_t operands = matchOperation(site.module, site.id).value_or(Operation()).inputs.size();
  for (std::size_t slot = 0; slot < operands; ++slot) clampMask(site, slot, limits);
}

std::vector<InstrId> softmaxesMaskedBy(const Module& module, InstrId instr, float largest) {
  std::vector<InstrId> softmaxes;
  const Operation reader = matchOperation(module, instr).value_or(Operation());
  for (std::size_t slot = 0; slot < reader.inputs.size(); ++slot) {
    if (!largeConstant(module, reader, slot, largest)) continue;
    const MaskReach reach = followMask(module, instr, reader.inputs[slot]);
    if (!reach.obstacle) std::ranges::copy(reach.softmaxes, std::back_inserter(softmaxes));
  }
  return softmaxes;
}

}  // namespace passlens::passes
