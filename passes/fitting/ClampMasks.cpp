// Softmax(scores + mask * -1e9) becomes Softmax(Maximum(scores + mask * -30000, -15000)).
//
// In float16 such a constant is -infinity, and 0 times that is NaN. The smaller one hides a score just as well. The
// Maximum is for rows that are hidden entirely: the large constant swallowed their scores in rounding, which gave all
// the same weight, and the floor does so again. A mask that is multiplied is taken to hold only 0 and 1.
//
// Masks of -infinity are clamped too, since LiteRT's GPU Softmax gives NaN for a row that starts with them, even in
// float32. A row that such a mask hides entirely was NaN, and now has equal weights.
#include <algorithm>
#include <cmath>
#include <set>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/fitting/Float16.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

constexpr auto kMaskParameters =
    std::to_array<PassParameter>({{"float32", PassParameter::Type::Flag, "false",
                                   "Only replace infinities, by 1e30, which is enough for float32."}});

constexpr float kFloat32MaskValue = 1e30F;
constexpr float kMaskValue = 30000;
constexpr float kScoreFloor = -kMaskValue / 2;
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

void addScoreFloor(Editor& editor, InstrId instr) {
  const Module& module = editor.module();
  Operation softmax = matchOperation(module, instr).value();
  if (const auto before = producerOf(module, softmax.input(0)); before && before->operation.kind == OpKind::Maximum) {
    const std::optional<Tensor> floor = floatConstant(module, before->operation.input(1));
    if (floor && floor->count() == 1 && floor->as<float>()[0] == kScoreFloor) return;
  }
  Builder builder(editor, instr);
  const ObjectId scores = softmax.input(0);
  softmax.inputs[0] =
      builder.emitAs(operationOf(OpKind::Maximum, {scores, builder.number(kScoreFloor)}), module[scores]);
  builder.finish(softmax);
}

class ClampMasks final : public OperationPass {
public:
  ClampMasks()
      : OperationPass({"clamp-masks",
                       "Brings the constants of attention masks, such as -1e9, into the range of float16.",
                       Exactness::WithinRounding, kMaskParameters}) {}

  void callback(const Site<Instr>& site, const Operation& reader) const override {
    if (reader.kind != OpKind::Mul && !passesMaskOn(reader)) return;
    for (std::size_t slot = 0; slot < reader.inputs.size(); ++slot) clamp(site, slot);
  }

private:
  static void clamp(const Site<Instr>& site, std::size_t slot) {
    const Module& module = site.module;
    Operation reader = matchOperation(module, site.id).value();
    const ObjectId constant = reader.inputs[slot];
    const std::optional<Tensor> value = constant ? floatConstant(module, constant) : std::nullopt;
    if (!value) return;
    const bool forFloat32 = site.context.arguments.flag("float32");
    const auto overflows = [&](float each) {
      return forFloat32 ? std::isinf(each) : std::abs(each) > kGreatestFloat16;
    };
    const std::span<const float> old = value->as<float>();
    const auto large = std::ranges::find_if(old, overflows);
    if (large == old.end()) return;

    MaskReach reach = followMask(module, site.id, constant);
    // After a Mul the sign depends on the other factor, as in (mask - 1) * 1e9.
    const auto raisesScore = [&](float each) { return overflows(each) && (each > 0) != reach.isSubtracted; };
    if (!reach.obstacle && reader.kind != OpKind::Mul && std::ranges::any_of(old, raisesScore))
      reach.obstacle = "it raises scores, where a mask would lower them";
    if (reach.obstacle)
      return site.decline(fmt::format("{} is too large for a GPU, but {}", floatText(*large), *reach.obstacle));

    std::vector<float> clamped(old.begin(), old.end());
    for (float& each : clamped)
      each = overflows(each) ? std::copysign(forFloat32 ? kFloat32MaskValue : kMaskValue, each) : each;
    Change change =
        site.begin(fmt::format("{} is too large for a GPU, and only hides scores from a Softmax", floatText(*large)));
    reader.inputs[slot] = change.addConstant(makeTensor(ElementType::Float32, value->shape, clamped),
                                             module[constant].name, module[constant].kind);
    rewire(change, site.id, reader);
    if (reach.isSummed && !forFloat32) {
      for (const InstrId softmax : reach.softmaxes) addScoreFloor(change, softmax);
    }
    change.commit();
  }
};

}  // namespace

const Pass& clampMasks() { return instanceOf<ClampMasks>(); }

}  // namespace passlens::passes
