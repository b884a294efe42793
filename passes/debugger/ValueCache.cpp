#include "passes/debugger/ValueCache.h"

#include <algorithm>
#include <set>

#include "core/diff/SameWork.h"
#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/outside/Interfaces.h"

namespace passlens::passes {
namespace {

/// A view of the whole bag, shaped as its first such object is.
View wholeView(const Module& module, BagId bag) {
  for (const ObjectId object : dependent_objects(module, bag)) {
    if (coversBag(module, module[object])) return module[object];
  }
  return {{module[bag].type, {module[bag].size}}, bag};
}

bool sameView(const View& a, const View& b) { return a.bag == b.bag && a.layout == b.layout && sameSpec(a, b); }

/// The same bytes may be seen in another shape after a rewrite.
bool agrees(Tensor found, const Tensor& expected, const runtime::Tolerance& tolerance) {
  if (found.count() == expected.count()) found.shape = expected.shape;
  return !findRealMismatch(found, expected, tolerance);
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

/// A model of just these instructions, under the same ids, with the bags that they only read as its inputs and the bags
/// that they write as its outputs.
Model sliceOf(const Module& module, std::span<const InstrId> instrs) {
  ModelBuilder builder(1);
  Editor slice = builder.edit({0});
  const BlockId block = slice.appendBlock();
  const auto copyBag = [&](BagId id) {
    const Bag& bag = module[id];
    if (!slice.module().find(id))
      slice.addAt(id, Bag{bag.type, bag.size, bag.role, bag.data, bag.sparsity, bag.encoding});
  };
  std::set<BagId> read;
  std::set<BagId> written;
  for (const InstrId id : instrs) {
    const auto* eval = safe_cast<Eval>(&module[id]);
    for (const auto& objects :
         {eval ? uses(module, eval->root) : objectsRead(module, id), objectsWritten(module, id)}) {
      for (const ObjectId object : objects) {
        copyBag(module[object].bag);
        if (!slice.module().find(object)) slice.addAt(object, module[object]);
      }
    }
    for (const OpId op : eval ? subtree(module, eval->root) : std::vector<OpId>()) slice.addAt(op, module[op]);
    slice.addAt(id, Instr{module[id].body, module[id].origins});
    slice.append(block, id);
    for (const BagId bag : bagsRead(module, id)) copyBag(*read.insert(bag).first);
    for (const BagId bag : bagsWritten(module, id)) copyBag(*written.insert(bag).first);
  }
  for (const BagId bag : read) {
    if (!module[bag].isConstant() && !written.contains(bag)) slice.add(Input{{wholeView(slice.module(), bag)}});
  }
  for (const BagId bag : written) slice.add(Output{{wholeView(slice.module(), bag)}});
  return std::move(builder).finish();
}

}  // namespace

ValueCache::ValueCache(const Model& stage, std::span<const Tensor> inputs, RunOptions options, std::stop_token stop)
    : options_(std::move(options)), stop_(std::move(stop)) {
  // Small slices would spend all their time on transfers.
  options_ = {.backend = usesHostMemory(options_.backend) ? options_.backend : BackendKind::Cpu,
              .entry = options_.entry,
              .threads = options_.threads,
              .skipUnsupported = true};

  Rewriter rewriter(withoutLowering(stage), "");
  const Module& module = rewriter.model()[options_.entry];
  const std::size_t outputCount = module.outputs().size();
  std::vector<BagId> captured;
  Change change = rewriter.begin({module.id()}, "");
  for (const BagId bag : module.all<Bag>()) {
    if (module[bag].role != BagRole::Temporary) continue;
    // Only a bag that is known to be written in full can be an output.
    const std::vector<InstrId> writers = updaters(module, bag);
    const auto writesAll = [&](InstrId writer) {
      return module.position(writer) && std::ranges::any_of(objectsWritten(module, writer), [&](ObjectId id) {
               return module[id].bag == bag && coversBag(module, module[id]);
             });
    };
    const auto isReadWhole = [&](ObjectId id) {
      return coversBag(module, module[id]) && std::ranges::any_of(consumers(module, id), [&](EntityRef use) {
               return module.position(parent(module, use));
             });
    };
    if (isInput(module, bag) || isOutput(module, bag) || std::ranges::any_of(writers, writesAll) ||
        (!writers.empty() && std::ranges::any_of(dependent_objects(module, bag), isReadWhole))) {
      change.add(Output{{wholeView(module, captured.emplace_back(bag))}});
    }
  }
  change.commit();

  outputs_ = runStage(rewriter.model(), inputs, options_, stop_).outputs;
  for (std::size_t i = 0; i < captured.size(); ++i) {
    if (outputs_[outputCount + i]) values_[captured[i]] = *outputs_[outputCount + i];
  }
  outputs_.resize(outputCount);
  for (std::size_t i = 0; i < outputCount; ++i) {
    const auto found = values_.find(logitsBehind(module, module[module.outputs()[i]].bag));
    logits_.push_back(found == values_.end() ? std::nullopt : std::optional(found->second));
  }
}

/// Nothing if the rewrite reaches further than its instructions.
std::optional<std::vector<InstrId>> ValueCache::touchedInstrs(const Rewrite& rewrite, const Module& before,
                                                              const Module& after) const {
  std::vector<InstrId> touched;
  for (const std::vector<EntityRef>* list : {&rewrite.added, &rewrite.changed}) {
    for (const EntityRef entity : *list) {
      const bool isNew = list == &rewrite.added;
      if (const InstrId instr = entity.as<Instr>()) {
        if (!before.position(instr) || !doSameWork(before[instr], after[instr])) touched.push_back(instr);
      } else if (entity.kind == EntityKind::Op) {
        touched.push_back(parent(after, entity));
      } else if (const ObjectId object = entity.as<Object>();
                 object && !isNew && !sameView(before[object], after[object])) {
        for (const EntityRef consumer : consumers(after, object)) touched.push_back(parent(after, consumer));
        touched.push_back(producer(after, object));
      } else if (const BagId bag = entity.as<Bag>(); bag && !isNew && after[bag].isConstant()) {
        const auto cached = values_.find(bag);
        if (after[bag].data ==
            (cached == values_.end() || before[bag].isConstant() ? before[bag].data : cached->second.data))
          continue;
        if (isOutput(after, bag)) return std::nullopt;
        std::ranges::copy(readingInstrs(after, bag), std::back_inserter(touched));
      } else if (const InputId input = entity.as<Input>();
                 isNew ? input || entity.as<Output>() : input && !sameView(before[input], after[input])) {
        return std::nullopt;
      }
    }
  }
  for (const EntityRef entity : rewrite.removed) {
    if (entity.kind == EntityKind::Output ||
        (before.position(entity.as<Instr>()) && !isPure(before, entity.as<Instr>())))
      return std::nullopt;
  }

  // A bag is computed whole or not at all.
  std::set<InstrId> closed;
  for (std::size_t next = 0; next < touched.size(); ++next) {
    const InstrId instr = touched[next];
    if (!after.position(instr) || !closed.insert(instr).second) continue;
    if (!isPure(after, instr)) return std::nullopt;
    for (const BagId bag : bagsWritten(after, instr))
      std::ranges::copy(updaters(after, bag), std::back_inserter(touched));
  }
  touched.assign(closed.begin(), closed.end());
  if (touched.size() > 1)
    std::ranges::sort(touched, {},
                      [order = std::make_shared<ProgramOrder>(after)](InstrId id) { return (*order)[id]; });
  return touched;
}

bool ValueCache::rerun(const Module& module, std::span<const InstrId> instrs, const runtime::Tolerance& tolerance) {
  const Model slice = sliceOf(module, instrs);
  const Module& part = slice[{0}];
  std::vector<Tensor> inputs;
  for (const InputId id : part.inputs()) {
    const auto cached = values_.find(part[id].bag);
    if (cached == values_.end()) return false;
    inputs.push_back(
        {{part[id].type, part[id].isStatic() ? part[id].shape : cached->second.shape}, cached->second.data});
  }
  const auto results = runStage(slice, inputs, {.backend = options_.backend}, stop_).outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [cached, isNew] = values_.emplace(part[part.outputs()[i]].bag, *results[i]);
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
  if (rewrite.replacesModel() || rewrite.anchor.module != options_.entry) return false;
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

}  // namespace passlens::passes
