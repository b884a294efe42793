#include "views/graph/CardGraph.h"

#include <algorithm>
#include <climits>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"

namespace passlens::views {

Flow::Flow(const Module& module)
    : module_(&module),
      instrs_(module.program()),
      places_(module.idLimit<Instr>()),
      folded_(module.idLimit<Instr>()),
      inline_(module.idLimit<Bag>()),
      writers_(module.idLimit<Bag>()),
      touchers_(module.idLimit<Bag>()) {
  std::vector<bool> listed(module.idLimit<Instr>());
  for (const InstrId instr : instrs_) listed[instr.value] = true;
  for (const InstrId instr : module.all<Instr>()) {
    if (!listed[instr.value]) instrs_.push_back(instr);
  }

  for (int place = 0; const InstrId instr : instrs_) {
    places_[instr.value] = place++;
    for (const Access& written : writes(instr)) {
      if (module.find(written.bag)) writers_[written.bag.value].push_back(instr);
    }
    if (const Eval* eval = safe_cast<Eval>(&module[instr])) {
      for (const BagId bag : eval->updates) {
        if (module.find(bag)) touchers_[bag.value].push_back(instr);
      }
    }
  }
  for (const BagId bag : module.all<Bag>()) {
    inline_[bag.value] = module[bag].role != BagRole::Temporary && writers_[bag.value].empty() && !isInput(module, bag);
  }
  for (const InstrId instr : instrs_) {
    folded_[instr.value] = foldsAway(instr);
    if (!isFolded(instr)) {
      shown_.push_back(instr);
      continue;
    }
    for (const Access& written : writes(instr)) inline_[written.bag.value] = true;
  }
}

bool Flow::foldsAway(InstrId instr) const {
  const std::vector<Access> read = reads(instr);
  const auto isFixed = [&](const Access& value) {
    return isInline(value.bag) && (*module_)[value.bag].role != BagRole::Variable;
  };
  if (read.empty() || !std::ranges::all_of(read, isFixed)) return false;
  if (const Eval* eval = safe_cast<Eval>(&(*module_)[instr])) {
    const Op* op = module_->find(eval->root);
    if (!op || infoOf(op->kind).sideEffects || infoOf(op->kind).category == OpCategory::Control) return false;
  }
  const std::vector<Access> written = writes(instr);
  return !written.empty() && std::ranges::all_of(written, [&](const Access& value) {
    return module_->find(value.bag) && writers_[value.bag.value].size() == 1 && hasReaders(*module_, value.bag) &&
           !isOutput(*module_, value.bag);
  });
}

Flow::Access Flow::access(ObjectId object) const {
  const Object* found = module_->find(object);
  return found ? Access{object, found->bag} : Access{};
}

std::vector<Flow::Access> Flow::reads(InstrId instr) const {
  if (const Shuffle* shuffle = safe_cast<Shuffle>(&(*module_)[instr])) return {{{}, shuffle->from}};
  std::vector<Access> values;
  for (const ObjectId object : objectsRead(*module_, instr)) values.push_back(access(object));
  return values;
}

std::vector<Flow::Access> Flow::writes(InstrId instr) const {
  if (const Shuffle* shuffle = safe_cast<Shuffle>(&(*module_)[instr])) return {{{}, shuffle->into}};
  std::vector<Access> values;
  for (const ObjectId object : objectsWritten(*module_, instr)) values.push_back(access(object));
  return values;
}

InstrId Flow::foldedWriter(const Access& value) const {
  return isInline(value.bag) && !writers_[value.bag.value].empty() ? writers_[value.bag.value][0] : InstrId{};
}

std::vector<InstrId> Flow::withFoldedSources(std::vector<InstrId> instrs) const {
  std::vector<bool> taken(places_.size());
  while (!instrs.empty()) {
    const InstrId instr = instrs.back();
    instrs.pop_back();
    if (!module_->find(instr) || taken[instr.value]) continue;
    taken[instr.value] = true;
    for (const Access& value : reads(instr)) instrs.push_back(foldedWriter(value));
  }
  std::ranges::copy_if(instrs_, std::back_inserter(instrs), [&](InstrId instr) { return taken[instr.value]; });
  return instrs;
}

std::vector<EntityRef> Flow::sources(const Access& value, InstrId reader) const {
  std::vector<EntityRef> found;
  if (!module_->find(value.bag)) return found;
  const int limit = reader ? places_[reader.value] : INT_MAX;
  const auto isEarlier = [&](InstrId instr) { return places_[instr.value] < limit; };

  if (const InstrId maker = value.object ? producer(*module_, value.object) : InstrId{}) {
    found.emplace_back(maker);
  } else {
    for (const InputId input : inputsOn(*module_, value.bag)) found.emplace_back(input);
    const std::vector<InstrId>& writers = writers_[value.bag.value];
    const auto later = std::ranges::partition_point(writers, isEarlier);
    // A program out of order is still drawn with its edges.
    const bool readsTooEarly = found.empty() && later == writers.begin();
    found.insert(found.end(), writers.begin(), readsTooEarly ? writers.end() : later);
  }
  std::erase_if(found, [&](EntityRef source) { return source.as<Instr>() && isFolded(source.as<Instr>()); });

  const std::vector<InstrId>& touchers = touchers_[value.bag.value];
  const auto laterToucher = std::ranges::partition_point(touchers, isEarlier);
  if (laterToucher != touchers.begin()) found.emplace_back(*(laterToucher - 1));
  return found;
}

}  // namespace passlens::views
