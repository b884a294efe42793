#include "engine/bisect/ValueCache.h"

#include <algorithm>

#include "core/diff/SameWork.h"
#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ir/ResourceUse.h"
#include "core/support/Error.h"
#include "engine/bisect/Slice.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"
#include "passes/lowering/LowerInfo.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine {
namespace {

bool sameView(const View& a, const View& b) { return a.bag == b.bag && a.layout == b.layout && sameSpec(a, b); }

/// The same bytes may be seen in another shape after a rewrite.
bool agrees(Tensor found, const Tensor& expected, const runtime::Tolerance& tolerance) {
  if (found.count() == expected.count()) found.shape = expected.shape;
  return !runtime::findMismatch(found, expected, tolerance);
}

BagId logitsBehind(const Module& module, BagId bag) {
  constexpr std::array kKeepOrder{OpKind::Reshape, OpKind::Squeeze, OpKind::Quantize, OpKind::Dequantize};
  while (true) {
    const std::vector<InstrId> writers = updaters(module, bag);
    const std::optional<Operation> last = writers.size() == 1 ? matchOperation(module, writers[0]) : std::nullopt;
    if (!last || !last->input(0) || !coversBag(module, module[last->input(0)])) return {};
    bag = module[last->input(0)].bag;
    if (last->kind == OpKind::Softmax || last->kind == OpKind::Logistic) return bag;
    if (std::ranges::count(kKeepOrder, last->kind) == 0) return {};
  }
}

/// Only such a bag has a value to compare. The rest of another holds whatever was there before.
bool isWrittenInFull(const Module& module, BagId bag) {
  const std::vector<InstrId> writers = updaters(module, bag);
  const auto isWhole = [&](ObjectId id) { return module[id].bag == bag && coversBag(module, module[id]); };
  const auto writesAll = [&](InstrId writer) {
    return module.position(writer) && std::ranges::any_of(objectsWritten(module, writer), isWhole);
  };
  const auto runs = [&](EntityRef reader) { return module.position(parent(module, reader)); };
  const auto isReadWhole = [&](ObjectId id) { return isWhole(id) && std::ranges::any_of(consumers(module, id), runs); };
  return isInput(module, bag) || isOutput(module, bag) || std::ranges::any_of(writers, writesAll) ||
         (!writers.empty() && std::ranges::any_of(dependent_objects(module, bag), isReadWhole));
}

/// Whether it changes the module's interface, or removes an instruction with side effects.
bool reachesBeyondInstrs(const Rewrite& rewrite, const Module& before, const Module& after) {
  const auto isClaim = [](EntityRef entity) { return entity.as<Input>() || entity.as<Output>(); };
  const auto isAlteredInput = [&](EntityRef entity) {
    const InputId input = entity.as<Input>();
    return input && !sameView(before[input], after[input]);
  };
  const auto wasSeenOutside = [&](EntityRef entity) {
    return entity.as<Output>() || (before.position(entity.as<Instr>()) && !passes::isPure(before, entity.as<Instr>()));
  };
  return std::ranges::any_of(rewrite.added, isClaim) || std::ranges::any_of(rewrite.changed, isAlteredInput) ||
         std::ranges::any_of(rewrite.removed, wasSeenOutside);
}

/// A bag is computed whole or not at all. Nothing if one of the instructions has side effects.
std::optional<std::vector<InstrId>> withFellowWriters(const Module& module, std::vector<InstrId> instrs) {
  std::set<InstrId> closed;
  std::set<BagId> seen;
  for (std::size_t next = 0; next < instrs.size(); ++next) {
    const InstrId instr = instrs[next];
    if (!module.position(instr) || !closed.insert(instr).second) continue;
    if (!passes::isPure(module, instr)) return std::nullopt;
    for (const BagId bag : bagsWritten(module, instr)) {
      if (seen.insert(bag).second) std::ranges::copy(updaters(module, bag), std::back_inserter(instrs));
    }
  }
  return std::vector(closed.begin(), closed.end());
}

}  // namespace

ValueCache::ValueCache(const Model& stage, std::span<const Tensor> inputs, RunOptions options, std::stop_token stop)
    : options_(std::move(options)), stop_(std::move(stop)) {
  // Small slices would spend all their time on transfers.
  options_ = {.backend = usesHostMemory(options_.backend) ? options_.backend : runtime::defaultBackend(),
              .entry = options_.entry,
              .threads = options_.threads,
              .skipUnsupported = true};

  const Module& module = stage[options_.entry];
  for (const ModuleId id : modulesReachedFrom(stage, module.id(), module.program())) reached_.insert(id);
  RunOptions watchingAll = options_;
  for (const BagId bag : module.all<Bag>()) {
    if (module[bag].role == BagRole::Temporary && isWrittenInFull(module, bag))
      watchingAll.watch.push_back({module.id(), bag});
  }
  RunResult result = runStage(passes::withoutLowering(stage), inputs, watchingAll, stop_);
  outputs_ = std::move(result.outputs);
  for (auto& [bag, value] : result.watched) values_[bag.entity.as<Bag>()] = std::move(value);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const auto found = values_.find(logitsBehind(module, module[module.outputs()[i]].bag));
    logits_.push_back(found == values_.end() ? std::nullopt : std::optional(found->second));
  }
}

/// Nothing if the rewrite reaches further than its instructions.
std::optional<std::vector<InstrId>> ValueCache::touchedInstrs(const Rewrite& rewrite, const Module& before,
                                                              const Module& after) const {
  if (reachesBeyondInstrs(rewrite, before, after)) return std::nullopt;
  std::vector<InstrId> touched(rewrite.added.size());
  std::ranges::transform(rewrite.added, touched.begin(), [&](EntityRef entity) { return parent(after, entity); });
  for (const EntityRef entity : rewrite.changed) {
    if (const InstrId instr = entity.as<Instr>()) {
      if (!before.position(instr) || !doSameWork(before[instr], after[instr])) touched.push_back(instr);
    } else if (entity.kind == EntityKind::Op) {
      touched.push_back(parent(after, entity));
    } else if (const ObjectId object = entity.as<Object>(); object && !sameView(before[object], after[object])) {
      for (const EntityRef consumer : consumers(after, object)) touched.push_back(parent(after, consumer));
      touched.push_back(producer(after, object));
    } else if (const BagId bag = entity.as<Bag>(); bag && after[bag].isConstant()) {
      const bool wasComputed = !before[bag].isConstant() && values_.contains(bag);
      if (after[bag].data == (wasComputed ? values_.at(bag).data : before[bag].data)) continue;
      if (isOutput(after, bag)) return std::nullopt;
      std::ranges::copy(passes::readingInstrs(after, bag), std::back_inserter(touched));
    }
  }
  return withFellowWriters(after, std::move(touched));
}

bool ValueCache::rerun(const Module& module, std::span<const InstrId> instrs, const runtime::Tolerance& tolerance) {
  const Slice slice = sliceOf(module, instrs);
  const Module& part = slice.model[{0}];
  std::vector<Tensor> inputs;
  for (const InputId id : part.inputs()) {
    const auto cached = values_.find(slice.inputs[inputs.size()]);
    if (cached == values_.end()) return false;
    inputs.push_back(
        {{part[id].type, part[id].isStatic() ? part[id].shape : cached->second.shape}, cached->second.data});
  }
  const auto results = runStage(slice.model, inputs, {.backend = options_.backend}, stop_).outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [cached, isNew] = values_.emplace(slice.outputs[i], *results[i]);
    if (!isNew && !agrees(*results[i], cached->second, tolerance)) return false;
  }
  return true;
}

bool ValueCache::keepsValue(const Module& before, const Module& after, OutputId output) const {
  if (sameView(before[output], after[output])) return true;
  const auto was = values_.find(before[output].bag);
  const auto now = values_.find(after[output].bag);
  return sameSpec(before[output], after[output]) && coversBag(before, before[output]) &&
         coversBag(after, after[output]) && was != values_.end() && now != values_.end() &&
         agrees(now->second, was->second, {0, 0});
}

bool ValueCache::absorbs(const Rewrite& rewrite, const Model& before, const Model& after,
                         const runtime::Tolerance& tolerance) try {
  if (rewrite.reachesBeyondModule()) return false;
  if (rewrite.anchor.module != options_.entry) return !reached_.contains(rewrite.anchor.module);
  const Module& module = after[options_.entry];
  const std::optional<std::vector<InstrId>> touched = touchedInstrs(rewrite, before[options_.entry], module);
  if (!touched) return false;
  // A bag that was there before, but whose value was not captured, cannot be compared.
  for (const InstrId instr : *touched) {
    for (const BagId bag : bagsWritten(module, instr)) {
      if (before[options_.entry].find(bag) && !values_.contains(bag)) return false;
    }
  }
  if (!touched->empty() && !rerun(module, *touched, tolerance)) return false;
  for (const EntityRef entity : rewrite.changed) {
    const OutputId output = entity.as<Output>();
    if (output && !keepsValue(before[options_.entry], module, output)) return false;
  }
  for (const EntityRef entity : rewrite.removed) values_.erase(entity.as<Bag>());
  return true;
} catch (const Cancelled&) {
  throw;
} catch (const Error&) {
  return false;  // A run of the whole stage will tell.
}

ObjectId ValueCache::firstDifference(const ValueCache& earlier, const Module& module,
                                     const runtime::Tolerance& tolerance) const {
  for (const InstrId instr : module.program()) {
    for (const BagId bag : bagsWritten(module, instr)) {
      const auto now = values_.find(bag);
      const auto then = earlier.values_.find(bag);
      if (now == values_.end() || then == earlier.values_.end() || agrees(now->second, then->second, tolerance))
        continue;
      if (const std::vector<ObjectId> objects = dependent_objects(module, bag); !objects.empty())
        return objects.front();
    }
  }
  return {};
}

}  // namespace passlens::engine
