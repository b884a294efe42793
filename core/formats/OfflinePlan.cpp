#include "core/formats/OfflinePlan.h"

#include <algorithm>
#include <numeric>

#include "core/formats/ArenaPacking.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"

namespace passlens {
namespace {

/// The plan is 32-bit numbers: a version, a subgraph, a count, and that many offsets, subgraph after subgraph.
constexpr std::size_t kHeaderNumbers = 3;
constexpr std::int32_t kLeftToRuntime = -1;
/// As PlannedUse::last, for a tensor that is needed after the last operator.
constexpr std::int64_t kBeyondTheEnd = INT32_MAX;

/// Empty if it is malformed.
std::vector<std::int32_t> numbersOf(const Bytes& plan) {
  const Bytes aligned = Bytes::copyOf(plan.text());
  const std::span numbers = aligned.as<std::int32_t>();
  if (numbers.size() < kHeaderNumbers || static_cast<std::size_t>(numbers[2]) != numbers.size() - kHeaderNumbers)
    return {};
  return {numbers.begin(), numbers.end()};
}

/// By bag id, in positions of the module's program.
std::vector<PlannedUse> usesIn(const Module& module) {
  std::vector<PlannedUse> uses(module.idLimit<Bag>());
  const auto need = [&](BagId bag, std::int64_t position) {
    if (!module.find(bag)) return;
    PlannedUse& use = uses[bag.value];
    use.first = use.first < 0 ? position : std::min(use.first, position);
    use.last = std::max(use.last, position);
  };
  for (std::int64_t position = 0; const InstrId instr : module.program()) {
    for (const BagId bag : bagsRead(module, instr)) need(bag, position);
    for (const BagId bag : bagsWritten(module, instr)) need(bag, position);
    ++position;
  }
  for (const BagId bag : module.all<Bag>()) {
    uses[bag.value].module = module.id().value;
    uses[bag.value].bytes = static_cast<std::int64_t>(module[bag].bytes().value_or(0));
    const bool isVariable = module[bag].role == BagRole::Variable;
    if (isVariable || isInput(module, bag)) need(bag, 0);
    if (isVariable || isOutput(module, bag)) need(bag, kBeyondTheEnd);
  }
  return uses;
}

/// Whether a tensor is now needed only while operators run that came from those for which it was needed before.
bool staysWithin(const PlannedUse& now, const PlannedUse& before, const Module& module,
                 std::span<const InstrId> program) {
  if (now.bytes > before.bytes || (now.last == kBeyondTheEnd && before.last != kBeyondTheEnd)) return false;
  for (std::int64_t position = now.first; position >= 0 && position <= now.last && position < std::ssize(program);
       ++position) {
    const Origins& origins = module[program[position]].origins;
    if (origins.empty() || origins.front() < before.first || origins.back() > before.last) return false;
  }
  return true;
}

bool meetsCustomOperator(const Module& module, BagId bag) {
  std::vector<InstrId> users = updaters(module, bag);
  for (const EntityRef reader : readers(module, bag)) users.push_back(parent(module, reader));
  return std::ranges::any_of(users, [&](InstrId instr) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    return operation && operation->kind == OpKind::Custom;
  });
}

/// Adds one module's offsets to `renewed`, and gives the number of tensors that lost theirs.
std::size_t renewOffsets(const Module& module, std::span<const PlannedUse> before, std::span<std::int32_t> offsets,
                         std::vector<std::int32_t>& renewed) {
  const std::vector<PlannedUse> now = usesIn(module);
  const std::vector<InstrId> program = module.program();
  std::vector<bool> isTaken(offsets.size());
  std::size_t released = 0;
  for (const BagId bag : module.all<Bag>()) {
    Origins planned = module[bag].origins;
    std::erase_if(planned, [&](std::size_t tensor) { return tensor >= offsets.size() || offsets[tensor] < 0; });
    const auto kept = std::ranges::find_if(planned, [&](std::size_t tensor) {
      return !isTaken[tensor] && staysWithin(now[bag.value], before[tensor], module, program);
    });
    renewed.push_back(kept == planned.end() ? kLeftToRuntime : offsets[*kept]);
    if (kept != planned.end()) isTaken[*kept] = true;
    if (planned.empty() || module[bag].isConstant()) continue;

    const bool moves =
        std::ranges::any_of(planned, [&](std::size_t tensor) { return offsets[tensor] != renewed.back(); });
    if (moves && meetsCustomOperator(module, bag)) {
      unsupported(
          "cannot save the offline memory plan: a custom operator may rely on the offset of {}, which passes "
          "have made unsafe; run them before the tool that made the plan",
          describe(module, bag));
    }
    released += kept == planned.end();
  }
  return released;
}

/// For each bag, the first of the bags that Reshapes join it to. Micro copies nothing between those if they coincide.
std::vector<std::uint32_t> reshapeGroups(const Module& module, std::span<const PlannedUse> uses) {
  std::vector<std::uint32_t> groups(uses.size());
  std::iota(groups.begin(), groups.end(), 0);
  for (const InstrId instr : module.program()) {
    const std::optional<Operation> reshape = matchOperation(module, instr);
    if (!reshape || reshape->kind != OpKind::Reshape) continue;
    const BagId from = module[reshape->input(0)].bag;
    const BagId into = module[reshape->outputs[0]].bag;
    if (uses[from.value].bytes == uses[into.value].bytes) groups[into.value] = groups[from.value];
  }
  return groups;
}

std::size_t tensorCount(const Model& model) {
  std::size_t count = 0;
  for (const Module& module : model.modules()) count += module.all<Bag>().size();
  return count;
}

/// Whether there is an offset for each tensor, and no two tensors of a subgraph overlap while both are needed.
bool isSafe(std::span<const std::int32_t> offsets, const Model& model) {
  if (offsets.size() != tensorCount(model)) return false;
  for (const Module& module : model.modules()) {
    const std::vector<PlannedUse> uses = arenaUses(module);
    const std::vector<std::uint32_t> groups = reshapeGroups(module, uses);
    const std::vector<BagId> bags = module.all<Bag>();
    for (std::size_t i = 0; i < bags.size(); ++i) {
      const PlannedUse& a = uses[bags[i].value];
      for (std::size_t j = 0; j < i && offsets[i] >= 0 && a.bytes > 0; ++j) {
        const PlannedUse& b = uses[bags[j].value];
        if (offsets[j] < 0 || b.bytes == 0 || !areNeededTogether(a, b)) continue;
        if (offsets[i] == offsets[j] && groups[bags[i].value] == groups[bags[j].value]) continue;
        if (offsets[i] < offsets[j] + b.bytes && offsets[j] < offsets[i] + a.bytes) return false;
      }
    }
    offsets = offsets.subspan(bags.size());
  }
  return true;
}

}  // namespace

std::vector<PlannedUse> arenaUses(const Module& module) {
  std::vector<PlannedUse> uses = usesIn(module);
  for (const BagId id : module.all<Bag>()) {
    const Bag& bag = module[id];
    PlannedUse& use = uses[id.value];
    if (bag.role != BagRole::Temporary || use.first < 0) {
      use.bytes = 0;
    } else if (!bag.bytes()) {
      use.bytes = byteSize(bag.type, elementCount(wholeView(module, id).nominalShape())).value_or(0);
    }
  }
  return uses;
}

bool hasCustomOperator(const Model& model) {
  return std::ranges::any_of(model.modules(), [](const Module& module) {
    return std::ranges::any_of(module.all<Op>(), [&](OpId op) { return module[op].kind == OpKind::Custom; });
  });
}

NewPlan newPlan(const Model& model) {
  const Module& module = model[{0}];
  const std::vector<PlannedUse> uses = arenaUses(module);
  const std::vector<std::uint32_t> groups = reshapeGroups(module, uses);
  std::vector<PlannedUse> joined = uses;
  for (std::size_t bag = 0; bag < uses.size(); ++bag) {
    if (groups[bag] == bag) continue;
    joined[groups[bag]].last = std::max(joined[groups[bag]].last, uses[bag].last);
    joined[bag].bytes = 0;
  }
  const ArenaPacking packing = tightPacking(joined);

  const std::size_t count = tensorCount(model);
  std::vector<std::int32_t> numbers{1, 0, static_cast<std::int32_t>(count)};
  for (const BagId bag : module.all<Bag>()) {
    const bool isPlaced = uses[bag.value].bytes > 0 && packing.bytes <= INT32_MAX;
    numbers.push_back(isPlaced ? static_cast<std::int32_t>(packing.offsets[groups[bag.value]]) : kLeftToRuntime);
  }
  numbers.resize(kHeaderNumbers + count, kLeftToRuntime);
  return {Bytes::copyOf(numbers), packing.bytes, greedyPacking(uses).bytes};
}

std::vector<PlannedUse> plannedUses(const Bytes& plan, std::span<const Module> modules) {
  const std::size_t numbers = numbersOf(plan).size();
  std::vector<PlannedUse> uses;
  // Older plans cover only the first subgraph.
  for (std::size_t i = 0; i < modules.size() && uses.size() + kHeaderNumbers < numbers; ++i)
    std::ranges::copy(usesIn(modules[i]), std::back_inserter(uses));
  return uses.size() + kHeaderNumbers == numbers ? uses : std::vector<PlannedUse>();
}

std::optional<RenewedPlan> renewedPlan(const Bytes& plan, const Model& model) {
  std::vector<std::int32_t> numbers = numbersOf(plan);
  const std::span before = extrasOf(model.info()).plannedUses;
  if (numbers.empty()) return std::nullopt;
  if (before.empty()) {
    if (hasCustomOperator(model)) return std::nullopt;
    if (isSafe(std::span(numbers).subspan(kHeaderNumbers), model)) return RenewedPlan{plan};
    return RenewedPlan{.plan = newPlan(model).plan, .remade = true};
  }
  if (before.size() + kHeaderNumbers != numbers.size()) return std::nullopt;

  std::vector<std::int32_t> renewed(numbers.begin(), numbers.begin() + kHeaderNumbers);
  std::size_t released = 0;
  std::size_t first = 0;
  for (const Module& module : model.modules()) {
    if (first == before.size()) break;
    std::size_t count = 0;
    while (first + count < before.size() && before[first + count].module == module.id().value) ++count;
    released += renewOffsets(module, before.subspan(first, count),
                             std::span(numbers).subspan(kHeaderNumbers + first, count), renewed);
    first += count;
  }
  renewed[2] = static_cast<std::int32_t>(renewed.size() - kHeaderNumbers);
  return RenewedPlan{Bytes::copyOf(renewed), released};
}

}  // namespace passlens
