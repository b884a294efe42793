#include "engine/inputs/Calls.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/ResourceUse.h"
#include "core/ir/Statistics.h"

namespace passlens::engine {
namespace {

bool hasOperator(const Model& model, ModuleId entry, std::initializer_list<OpKind> kinds) {
  return std::ranges::any_of(modulesReachedFrom(model, entry, model[entry].program()), [&](ModuleId id) {
    const Module& module = model[id];
    return std::ranges::any_of(module.all<Op>(), [&](OpId op) { return std::ranges::count(kinds, module[op].kind); });
  });
}

/// About a fifth of a second on the reference back end.
std::uint64_t affordableRuns(const Model& model, ModuleId entry) {
  constexpr std::uint64_t kBudget = 200'000'000;
  constexpr std::uint64_t kCostOfAnInstr = 10'000;
  const ModelStatistics statistics = statisticsOf(model);
  std::uint64_t cost = statistics.macs + statistics.peakBytes + kCostOfAnInstr * (statistics.instrs + 1);
  for (const OutputId output : model[entry].outputs())
    cost += std::max<std::int64_t>(elementCount(model[entry][output].nominalShape()), 0) * sizeof(double);
  return kBudget / cost;
}

std::uint64_t drawsFor(const Model& model, const Scope& scope, ModuleId entry) {
  constexpr std::uint64_t kDrawsForBranches = 8;
  const std::vector<InputId>& inputs = model[entry].inputs();
  std::uint64_t wanted = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (scope.isRandom(entry, i)) wanted = std::max(wanted, drawsToCover(model, entry, inputs[i]));
  }
  if (wanted > 0 && hasOperator(model, entry, {OpKind::If, OpKind::StablehloCase}))
    wanted = std::max(wanted, kDrawsForBranches);
  wanted = std::min<std::uint64_t>(wanted, scope.mostDraws);
  return wanted <= 1 ? 1 : std::clamp<std::uint64_t>(affordableRuns(model, entry), 2, wanted);
}

}  // namespace

std::vector<ModuleId> CallPlan::entries() const {
  std::vector<ModuleId> modules;
  for (const Call& call : calls) {
    if (std::ranges::count(modules, call.entry) == 0) modules.push_back(call.entry);
  }
  return modules;
}

CallPlan CallPlan::only(ModuleId entry) const {
  CallPlan part = *this;
  std::erase_if(part.calls, [&](const Call& call) { return call.entry != entry; });
  part.calls.at(0).resetsState = true;
  return part;
}

std::vector<ModuleId> entriesOf(const Model& model) {
  std::vector<ModuleId> entries{{0}};
  for (const Signature& signature : model.info().signatures) {
    if (std::ranges::count(entries, signature.module) == 0) entries.push_back(signature.module);
  }
  return entries;
}

std::string signatureOf(const Model& model, ModuleId entry) {
  const auto found = std::ranges::find(model.info().signatures, entry, &Signature::module);
  return found == model.info().signatures.end() ? "" : found->key;
}

bool keepsState(const Model& model, ModuleId entry) {
  const auto hasVariable = [&](ModuleId id) {
    const Module& module = model[id];
    return std::ranges::any_of(module.all<Bag>(), [&](BagId bag) { return module[bag].role == BagRole::Variable; });
  };
  return hasOperator(model, entry, {OpKind::AssignVariable, OpKind::ReadVariable}) ||
         std::ranges::any_of(modulesReachedFrom(model, entry, model[entry].program()), hasVariable);
}

std::vector<Call> planCalls(const Model& model, const Scope& scope) {
  std::vector<ModuleId> entries = scope.coversEverySignature ? entriesOf(model) : std::vector<ModuleId>();
  std::erase(entries, scope.entry);
  entries.insert(entries.begin(), scope.entry);

  std::vector<Call> calls;
  std::vector<Call> lastOnState;
  for (const ModuleId entry : entries) {
    const std::size_t sets = entry == scope.entry ? scope.inputSets : 1;
    const std::size_t steps = keepsState(model, entry) ? scope.stateSteps : 1;
    const std::size_t rounds = sets > 1 ? sets : (drawsFor(model, scope, entry) + steps - 1) / steps;
    for (std::size_t run = 0; run < rounds * steps; ++run) {
      // A later signature starts on the state that the earlier ones have left.
      const bool resetsState = calls.empty() || (run > 0 && run % steps == 0);
      calls.push_back({entry, run / steps % sets, {scope.seed, run}, resetsState, run % steps});
    }
    if (steps > 1) lastOnState.push_back(calls.back());
  }
  // Each earlier signature runs once more, to see what the later ones have left.
  for (std::size_t i = 0; i + 1 < lastOnState.size(); ++i) {
    Call& again = calls.emplace_back(lastOnState[i]);
    ++again.draw.number;
    ++again.step;
  }
  return calls;
}

CallPlan planFor(const Model& model, const Scope& scope, std::vector<Tensor> inputs) {
  const auto load = [model, scope, inputs = std::move(inputs)](const Call& call) {
    if (call.entry != scope.entry) return InputSet{"", randomInputsFor(model, {.entry = call.entry}, call.draw)};
    InputSet set = scope.loadSet ? scope.loadSet(call.set) : InputSet{"", inputs};
    const std::vector<InputId>& ids = model[call.entry].inputs();
    for (std::size_t i = 0; i < std::min(ids.size(), inputs.size()); ++i) {
      if (call.draw.number > 0 && scope.isRandom(call.entry, i))
        set.tensors[i] = randomInput(model, call.entry, ids[i], set.tensors[i].shape, call.draw);
    }
    return set;
  };
  return {scope, planCalls(model, scope), load};
}

}  // namespace passlens::engine
