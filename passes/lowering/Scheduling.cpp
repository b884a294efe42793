// Gives each instruction a back end, and each bag the sets of back ends that write and read it.
#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "runtime/Backend.h"

namespace passlens::passes {
namespace {

struct Placement {
  std::optional<BackendKind> backend;
  std::string reason;
};

class Scheduler {
public:
  explicit Scheduler(BackendKind preferred)
      : kind_(preferred),
        preferred_(runtime::makeBackend(preferred)),
        builtin_(runtime::makeBackend(BackendKind::Builtin)) {}

  Placement place(const Module& module, InstrId instr) const {
    for (const BagId bag : bagsRead(module, instr)) {
      if (!module[bag].encoding.empty()) return {{}, "its weights are packed as " + quote(module[bag].encoding)};
    }
    if (!isa<Eval>(module[instr])) return {kind_};
    const std::optional<Operation> operation = matchOperation(module, instr);
    if (!operation) return {{}, "no kernel runs the whole tree"};
    if (operation->kind == OpKind::Custom) {
      const bool flex = operation->attributes.text("custom_code").starts_with("Flex");
      return {{}, flex ? "it is a TensorFlow (Flex) operator" : "it is a custom operator that PassLens does not know"};
    }
    const bool control = infoOf(operation->kind).category == OpCategory::Control;
    std::optional<std::string> reason = (control ? builtin_ : preferred_)->decline(callOf(module, *operation));
    if (reason) return {{}, *std::move(reason)};
    return {control ? BackendKind::Builtin : kind_};
  }

private:
  BackendKind kind_;
  std::unique_ptr<runtime::Backend> preferred_;
  std::unique_ptr<runtime::Backend> builtin_;
};

/// The caller's buffers belong to `builtin`. A constant or variable that nothing writes belongs to its readers.
void fillLowerInfo(Editor& editor, std::span<const InstrId> program) {
  const Module& module = editor.module();
  std::vector<OperandLowerInfo> infos(module.idLimit<Bag>());
  for (const InputId input : module.inputs()) infos[module[input].bag.value].defBackends.add(BackendKind::Builtin);
  for (const OutputId output : module.outputs()) infos[module[output].bag.value].useBackends.add(BackendKind::Builtin);
  for (const InstrId instr : program) {
    if (!module[instr].backend) continue;
    for (const BagId bag : bagsRead(module, instr)) infos[bag.value].useBackends.add(*module[instr].backend);
    for (const BagId bag : bagsWritten(module, instr)) infos[bag.value].defBackends.add(*module[instr].backend);
  }
  for (const BagId id : module.all<Bag>()) {
    OperandLowerInfo& info = infos[id.value];
    if (module[id].role != BagRole::Temporary && info.defBackends.empty()) info.defBackends = info.useBackends;
    if (info != OperandLowerInfo{}) editor.update(id, [&](Bag& bag) { bag.lowerInfo = info; });
  }
}

class Scheduling final : public Pass {
public:
  Scheduling() : Pass({"scheduling", "Assigns each instruction to a back end.", Exactness::WithinRounding}) {}
  bool keepsLowering() const override { return true; }

  void run(PassContext& context) const override {
    const Scheduler scheduler(context.options.backend);
    for (const Module& module : context.model().modules()) {
      const std::vector<InstrId> program = module.program();
      std::vector<Placement> placements;
      std::size_t placed = 0;
      bool differs = false;
      for (const InstrId instr : program) {
        throwIfStopped(context.stop);
        const Placement& placement = placements.emplace_back(scheduler.place(module, instr));
        if (!placement.backend) context.rewriter.decline({module.id(), instr}, placement.reason);
        placed += placement.backend.has_value();
        differs |= placement.backend != module[instr].backend || placement.reason != module[instr].fallbackReason;
      }
      if (!differs) continue;

      Change change =
          context.rewriter.begin({module.id()}, fmt::format("{} of {} instructions can run, with {} preferred", placed,
                                                            program.size(), nameOf(context.options.backend)));
      dropLowering(change);
      for (std::size_t i = 0; i < program.size(); ++i) {
        change.update(program[i], [&](Instr& instr) {
          instr.backend = placements[i].backend;
          instr.fallbackReason = placements[i].reason;
        });
      }
      fillLowerInfo(change, program);
      change.commit();
    }
  }
};

}  // namespace

const Pass& scheduling() { return instanceOf<Scheduling>(); }

}  // namespace passlens::passes
