#include "passes/lowering/Fusing.h"

#include <algorithm>
#include <map>

#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/graph/Dataflow.h"
#include "runtime/Backend.h"

namespace passlens::passes {
namespace {

/// Each strip passes over all the weights of its group, so they should stay in the second level of cache.
constexpr std::int64_t kMostWeightBytes = 512 << 10;
/// Those that are streamed need only stay in the third level.
constexpr std::int64_t kMostStreamedBytes = 8 << 20;

bool endsItsUnit(const Module& module, InstrId instr) {
  const std::optional<std::int64_t> number = fusionOf(module, instr);
  return !number || fusionOf(module, module.position(instr)->next) != number;
}

/// Nothing unless the Eval has one result and settled shapes, and computes the same wherever it stands.
std::optional<OpCall> movableCall(const Module& module, InstrId instr) try {
  static const std::unique_ptr<runtime::Backend> kReference = runtime::makeBackend(runtime::referenceBackend());
  const std::optional<Operation> operation = matchOperation(module, instr);
  if (!operation || operation->outputs.size() != 1 || !operation->outputs[0] || !isPure(module, instr) ||
      hasOtherActivation(*operation)) {
    return std::nullopt;
  }
  for (const ObjectId input : operation->inputs) {
    if (input &&
        (module[input].count() <= 0 || !isSteady(module, input) || !module[module[input].bag].encoding.empty()))
      return std::nullopt;
  }
  OpCall call = callOf(module, *operation);
  if (call.output().count() <= 0 || kReference->decline(call)) return std::nullopt;
  const InferredShapes shapes = inferShapes(call);
  return shapes && shapes->at(0) == call.output().shape ? std::optional(std::move(call)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // The run will say what is wrong with it.
}

/// Empty unless all of its instructions are movable.
Unit unitEndingAt(const Module& module, InstrId instr) {
  const std::optional<std::int64_t> number = fusionOf(module, instr);
  Unit unit;
  do {
    std::optional<OpCall> call = movableCall(module, instr);
    if (!call || unit.instrs.size() == kMostFused) return {};
    unit.instrs.insert(unit.instrs.begin(), instr);
    unit.calls.insert(unit.calls.begin(), *std::move(call));
    instr = module.position(instr)->previous;
  } while (number && fusionOf(module, instr) == number);
  return unit;
}

/// The Eval that writes the whole bag under this object, if there is one.
InstrId feederOf(const Module& module, ObjectId object) {
  const std::span<const Edge> views = module.entity().edgesTo(module[object].bag);
  for (const Edge& view : views.first(std::min(views.size(), kMostFused))) {
    const Object* written = module.find(view.other.as<Object>());
    if (!written || !coversBag(module, *written)) continue;
    const InstrId instr = producer(module, view.other.as<Object>());
    if (module.position(instr) && isa<Eval>(module[instr])) return instr;
  }
  return {};
}

struct WeightBytes {
  std::int64_t kept = 0, streamed = 0;

  void add(const Unit& unit, const runtime::FusionRules& rules) {
    for (const OpCall& call : unit.calls) {
      if (!rules.isElementwise(call.kind) && call.input(1).constant)
        (rules.streamsWeights(call) ? streamed : kept) += std::ssize(call.input(1).bytes);
    }
  }
};

}  // namespace

bool Unit::has(OpKind kind) const { return std::ranges::count(calls, kind, &OpCall::kind) > 0; }

Grouping::Grouping(const Site<Instr>& site, const ProgramOrder& order, const runtime::FusionRules& rules)
    : site_(site),
      order_(order),
      rules_(rules),
      units_{unitEndingAt(site.module, site.id)},
      members_(units_[0].instrs) {}

bool Grouping::has(OpKind kind) const {
  return std::ranges::any_of(units_, [&](const Unit& unit) { return unit.has(kind); });
}

void Grouping::grow(const std::function<Verdict(const Unit&)>& wants,
                    const std::function<std::optional<std::string>(const Unit&)>& obstacle) {
  const Module& module = site_.module;
  // By the time that a feeder is the latest, all that read it are either members or left for good.
  std::map<InstrIndex, InstrId> feeders;
  const auto addFeedersOf = [&](const Unit& unit) {
    for (const InstrId instr : unit.instrs) {
      for (const ObjectId input : objectsRead(module, instr)) {
        const InstrId feeder = feederOf(module, input);
        if (feeder && std::ranges::count(members_, feeder) == 0) feeders[order_[feeder]] = feeder;
      }
    }
  };
  std::ranges::for_each(units_, addFeedersOf);
  while (!feeders.empty()) {
    const InstrId last = feeders.extract(std::prev(feeders.end())).mapped();
    Unit unit = endsItsUnit(module, last) ? unitEndingAt(module, last) : Unit();
    const bool fits = !unit.instrs.empty() && members_.size() + unit.instrs.size() <= kMostFused;
    const Verdict verdict = fits ? wants(unit) : Verdict::Leave;
    if (verdict == Verdict::Leave) continue;
    const std::optional<std::string> refusal =
        bagPassedOnlyTo(module, last, members_)
            ? obstacle(unit)
            : "the result of " + describe(module, last) + " is also needed elsewhere";
    if (refusal) {
      if (!refusal_) refusal_ = refusal;
      continue;
    }
    std::ranges::copy(unit.instrs, std::back_inserter(members_));
    units_.push_back(std::move(unit));
    if (verdict == Verdict::TakeWithItsFeeders) addFeedersOf(units_.back());
  }
}

std::optional<std::string> Grouping::obstacleToStrips(const Unit& feeder) const {
  const Module& module = site_.module;
  const BagId passed = module[objectsWritten(module, feeder.instrs.back())[0]].bag;
  WeightBytes weights;
  weights.add(feeder, rules_);
  for (const Unit& unit : units_) {
    weights.add(unit, rules_);
    for (std::size_t i = 0; i < unit.instrs.size(); ++i) {
      const std::vector<ObjectId> inputs = matchOperation(module, unit.instrs[i])->inputs;
      for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
        const bool isData = slot == 0 || rules_.isElementwise(unit.calls[i].kind);
        if (inputs[slot] && module[inputs[slot]].bag == passed &&
            !(isData && rules_.readsInOrder(unit.calls[i], slot))) {
          return describe(module, unit.instrs[i]) + " does not read its operand row by row";
        }
      }
    }
  }
  if (weights.kept > kMostWeightBytes || weights.streamed > kMostStreamedBytes)
    return sizeText(weights.kept + weights.streamed) + " of weights would not stay in the cache";

  for (const Unit* unit : {&feeder, units_.size() == 1 ? units_.data() : nullptr}) {
    for (std::size_t i = 0; unit && i < unit->calls.size(); ++i) {
      if (!rules_.runsInStrips(unit->calls[i]))
        return "the kernel of " + describe(module, unit->instrs[i]) + " does not work row by row";
    }
  }
  return std::nullopt;
}

void Grouping::growStrips(const std::function<Verdict(const Unit&)>& wants) {
  grow(wants, [this](const Unit& feeder) { return obstacleToStrips(feeder); });
}

std::vector<InstrId> Grouping::membersWith(const Unit& feeder) const {
  std::vector<InstrId> members = feeder.instrs;
  for (auto unit = units_.rbegin(); unit != units_.rend(); ++unit)
    std::ranges::copy(unit->instrs, std::back_inserter(members));
  return members;
}

void Grouping::decline() const {
  if (refusal_) site_.decline(*refusal_);
}

void Grouping::commit(std::string reason) const {
  if (units_.size() == 1) return decline();
  const Module& module = site_.module;
  Change change = site_.begin(std::move(reason));
  InstrId next;
  for (const Unit& unit : units_) {
    for (auto instr = unit.instrs.rbegin(); instr != unit.instrs.rend(); next = *instr++) {
      if (next && module.position(*instr)->next != next) change.insertBefore(next, *instr);
      proposeFusion(change, *instr, site_.id.value);
    }
  }
  change.commit();
}

void FusionPass::run(PassContext& context) const {
  std::unique_ptr<runtime::Backend> backend;
  try {
    backend = runtime::makeBackend(context.options.backend);
  } catch (const Unsupported&) {
    return;  // Scheduling will say that there is no such device.
  }
  const runtime::FusionRules* rules = backend->fusionRules();
  if (!rules) return;
  for (const Module& module : context.model().modules()) {
    // Members only move down to the end of their group, so this order still holds among the ends of units.
    const ProgramOrder order(module);
    const auto offer = [&](const Site<Instr>& site) {
      const auto* eval = safe_cast<Eval>(&module[site.id]);
      const Object* result = eval && eval->results.size() == 1 ? module.find(eval->results[0]) : nullptr;
      if (!result || !wants(module[mainOp(module, *eval)].kind, *result, *rules) || !endsItsUnit(module, site.id))
        return;
      if (Grouping grouping(site, order, *rules); !grouping.units()[0].instrs.empty()) fuse(grouping);
    };
    forEachInstr(context, module, offer, direction_);
  }
}

}  // namespace passlens::passes
