#include "engine/target/Rejections.h"

#include <algorithm>

#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "engine/compare/RunTimeRounding.h"

namespace passlens::engine {
namespace {

/// As a runtime's log spells it.
std::string_view loggedKindOf(const Operation& operation) {
  return operation.kind == OpKind::Custom ? operation.attributes.text("custom_code") : infoOf(operation.kind).fileName;
}

std::string cureFor(const Target& target, const Module& module, const Operation& operation) {
  const auto anyOperand = [&](const auto& has) {
    const auto holds = [&](ObjectId id) { return id && has(module[id]); };
    return std::ranges::any_of(operation.inputs, holds) || std::ranges::any_of(operation.outputs, holds);
  };
  const bool wantsIntegers = target.family == TargetFamily::Micro || target.family == TargetFamily::EthosU;
  if (loggedKindOf(operation).starts_with("Flex"))
    return "convert again without SELECT_TF_OPS, with this step spelt in built-in operators";
  if (operation.kind == OpKind::Custom)
    return "register a kernel for it in your application, or move the step out of the model";
  if (operation.kind == OpKind::DetectionPostProcess)
    return "cut the model in front of it with `extract`, and decode the boxes in your application";
  if (operation.kind == OpKind::Densify) return "add the pass densify-weights, which makes the file larger";
  const auto touchesInterface = [&](const Object& object) {
    return isInput(module, object.bag) || isOutput(module, object.bag);
  };
  if (anyOperand([&](const Object& object) { return object.type == ElementType::Int64 && touchesInterface(object); }))
    return "add the pass int64-to-int32(interface=true), and use int32 in your application";
  if (anyOperand([&](const Object& object) { return object.rank() > 4 && touchesInterface(object); }))
    return "convert the model with inputs and outputs of rank 4 or less";
  if (compare::isHybrid(module, operation))
    return wantsIntegers ? "quantise the activations too, by converting with a representative data set"
                         : "keep its weights in float32 or float16";
  if (target.family == TargetFamily::EthosU && anyOperand([](const Object& object) { return isFloat(object.type); })) {
    const bool converts = operation.kind == OpKind::Quantize || operation.kind == OpKind::Dequantize;
    return converts && anyOperand(touchesInterface)
               ? "convert with int8 inputs and outputs"
               : "the NPU has no floats; use only operators that the converter quantises to int8";
  }
  if (operation.kind == OpKind::Dequantize && module[operation.input(0)].type == ElementType::Float16)
    return "add the pass dequantize-weights, which makes the file larger";
  if (anyOperand([](const Object& object) {
        return !object.ranked ||
               std::ranges::count(object.shape, kDynamic) > (!object.shape.empty() && object.shape[0] == kDynamic);
      }))
    return "fix the input shapes, with the pass shape-specialisation or when converting";
  return {};
}

class RejectionFinder {
public:
  RejectionFinder(const Model& model, const RunnerReply& whole, const Cutter& cutter)
      : model_(model), whole_(whole), cutter_(cutter) {
    for (const RunnerReply::Refusal& refusal : whole.refusals) {
      if (refusal.instr.entity) {
        reasons_.emplace(refusal.instr, refusal.reason);
      } else {
        unplaced_.emplace(refusal.kind, refusal.reason);
      }
    }
  }

  std::map<Location, std::string> find(std::vector<std::string>& notes) && {
    if (hasFailed() || !unplaced_.empty()) askAboutEachLikeness();
    if (hasFailed() && !hasFoundFailure_) findFailureInContext(notes);
    for (const auto& [kind, reason] : unplaced_) {
      if (!placedKinds_.contains(kind))
        notes.push_back(fmt::format("it also rejects {}, but no such operator by itself: {}", kind, reason));
    }
    // A loop or a branch fails along with what it calls.
    std::erase_if(reasons_, [&, all = reasons_](const auto& entry) {
      const auto refusal = std::ranges::find(whole_.refusals, entry.first, &RunnerReply::Refusal::instr);
      if (refusal != whole_.refusals.end() && refusal->isOfTheKind) return false;
      const std::vector<ModuleId> callees =
          calleesOf(model_[entry.first.module], entry.first.entity.template as<Instr>());
      return hasFailed() && std::ranges::any_of(all, [&](const auto& other) {
               return std::ranges::count(callees, other.first.module);
             });
    });
    return std::move(reasons_);
  }

private:
  bool hasFailed() const { return whole_.end != RunnerReply::End::Done; }

  std::string kindOf(const Location& instr) const {
    return std::string(loggedKindOf(matchOperation(model_[instr.module], instr.entity.as<Instr>()).value()));
  }

  void askAboutEachLikeness() {
    std::map<std::string, std::size_t> groupOf;
    std::vector<std::vector<Location>> groups;
    std::vector<Selection> selections;
    for (const Module& module : model_.modules()) {
      for (const InstrId instr : module.program()) {
        const Location where{module.id(), instr};
        if (reasons_.contains(where) || (!hasFailed() && !unplaced_.contains(kindOf(where)))) continue;
        const auto [group, isNew] = groupOf.emplace(likenessOf(module, instr), groups.size());
        if (isNew) {
          groups.emplace_back();
          selections.push_back(cutter_.alone(where));
        }
        groups[group->second].push_back(where);
      }
    }
    const std::vector<std::optional<RunnerReply>> replies = cutter_.ask(cutter_.cut(selections), hasFailed());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const std::string kind = kindOf(groups[i][0]);
      const std::optional<std::string> reason = reasonIn(replies[i], kind);
      if (!reason) continue;
      placedKinds_.insert(kind);
      for (const Location& instr : groups[i]) reasons_.emplace(instr, *reason);
    }
  }

  std::optional<std::string> reasonIn(const std::optional<RunnerReply>& reply, const std::string& kind) {
    // An operator that gives no tensor cannot be a model by itself, so the word on its kind stands.
    if (!reply) return unplaced_.contains(kind) ? std::optional(unplaced_.find(kind)->second) : std::nullopt;
    const auto refusal = std::ranges::find(reply->refusals, kind, &RunnerReply::Refusal::kind);
    if (refusal != reply->refusals.end() && unplaced_.contains(kind)) return refusal->reason;
    if (!hasFailed() || reply->end == RunnerReply::End::Done) return std::nullopt;
    hasFoundFailure_ = true;
    return reply->failure;
  }

  void findFailureInContext(std::vector<std::string>& notes) {
    const Location instr =
        cutter_.firstFailing([&](const Excerpt&, const RunnerReply& reply) { return reply.end == whole_.end; });
    if (instr.entity) {
      reasons_[instr] = whole_.failure + " (only together with the operators before it)";
    } else {
      notes.emplace_back("no part of the model fails by itself, so the cause lies in the file as a whole");
    }
  }

  const Model& model_;
  const RunnerReply& whole_;
  const Cutter& cutter_;
  std::map<Location, std::string> reasons_;
  std::multimap<std::string, std::string> unplaced_;  ///< The reasons that name only a kind of operator.
  std::set<std::string> placedKinds_;
  bool hasFoundFailure_ = false;
};

}  // namespace

std::vector<Rejection> findRejections(const Model& shipped, const Target& target, const RunnerReply& reply,
                                      const Cutter& cutter, std::vector<std::string>& notes) {
  const std::map<Location, std::string> reasons = RejectionFinder(shipped, reply, cutter).find(notes);
  std::vector<Rejection> rejections;
  for (const Module& module : shipped.modules()) {
    for (const InstrId instr : module.program()) {
      if (const auto found = reasons.find({module.id(), instr}); found != reasons.end())
        rejections.push_back(
            {found->first, found->second, cureFor(target, module, matchOperation(module, instr).value())});
    }
  }
  return rejections;
}

}  // namespace passlens::engine
