#include "engine/extract/Part.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"

namespace passlens::engine {

PartFinder::PartFinder(const Model& model, ModuleId module)
    : module_(model[module]),
      order_(module_),
      isFixed_(module_.idLimit<Bag>()),
      resources_(resourceUses(model, module)) {
  for (const BagId bag : module_.all<Bag>()) isFixed_[bag.value] = module_[bag].isConstant();
  for (const InstrId instr : module_.program()) {
    ++instrCount_;
    const auto isFixed = [&](BagId bag) -> bool { return isFixed_[bag.value]; };
    if (!passes::isPure(module_, instr) || !std::ranges::all_of(bagsRead(module_, instr), isFixed)) continue;
    for (const BagId bag : bagsWritten(module_, instr)) isFixed_[bag.value] = writersOf(bag).size() == 1;
  }
}

/// Whether a bag can be an input or an output, with its value in a file.
bool PartFinder::canCross(BagId bag) const {
  const Bag& storage = module_[bag];
  return storage.role != BagRole::Variable && storage.type != ElementType::Resource &&
         storage.type != ElementType::Variant && (wholeObjectOf(module_, bag) || isInput(module_, bag));
}

std::vector<InstrId> PartFinder::writersOf(BagId bag) const {
  std::vector<InstrId> writers = updaters(module_, bag);
  std::erase_if(writers, [&](InstrId writer) { return !order_[writer].valid(); });
  return writers;
}

std::vector<InstrId> PartFinder::prerequisitesOf(InstrId instr, const Selection& selection,
                                                 DerivedConstants constants) const {
  std::vector<InstrId> needed;
  const auto isEarlier = [&](InstrId other) { return order_[other] < order_[instr]; };
  for (const BagId bag : bagsRead(module_, instr)) {
    if (std::ranges::count(selection.inputs, bag)) continue;
    if (canCross(bag) && (!isFixed_[bag.value] || constants == DerivedConstants::Fold)) continue;
    if (module_[bag].type == ElementType::Resource) {
      // Its other updaters only use the handle.
      for (const ObjectId handle : dependent_objects(module_, bag)) needed.push_back(producer(module_, handle));
    } else {
      std::ranges::copy_if(writersOf(bag), std::back_inserter(needed), isEarlier);
    }
  }
  // A bag is computed whole or not at all.
  for (const BagId bag : bagsWritten(module_, instr)) {
    if (module_[bag].role == BagRole::Temporary && module_[bag].type != ElementType::Resource)
      std::ranges::copy(writersOf(bag), std::back_inserter(needed));
  }
  if (const auto own = resources_.find(instr); own != resources_.end() && own->second.reads) {
    for (const auto& [other, use] : resources_) {
      if (use.writes && isEarlier(other) && use.sharesWith(own->second)) needed.push_back(other);
    }
  }
  std::erase_if(needed, [&](InstrId other) { return !order_[other].valid(); });
  return needed;
}

void PartFinder::findInputs(const InstrSet& kept, Part& part) const {
  std::set<BagId> seen(part.inputs.begin(), part.inputs.end());
  std::set<BagId> ofModule;
  std::vector<BagId> computed;
  for (const InstrId instr : part.instrs) {
    for (const BagId bag : bagsRead(module_, instr)) {
      if (module_[bag].isConstant() || !seen.insert(bag).second) continue;
      const std::vector<InstrId> writers = writersOf(bag);
      if (isInput(module_, bag)) {
        ofModule.insert(bag);
      } else if (canCross(bag) && !writers.empty() && !kept.contains(writers.front())) {
        (isFixed_[bag.value] ? part.folded : computed).push_back(bag);
      }
    }
  }
  for (const InputId input : module_.inputs()) {
    if (ofModule.erase(module_[input].bag)) part.inputs.push_back(module_[input].bag);
  }
  std::ranges::copy(computed, std::back_inserter(part.inputs));
}

void PartFinder::findOutputs(std::span<const InstrId> selected, const InstrSet& kept, Part& part) const {
  std::set<BagId> results;
  for (const InstrId instr : selected) {
    for (const BagId bag : bagsWritten(module_, instr)) {
      if (canCross(bag)) results.insert(bag);
    }
  }
  for (const OutputId output : module_.outputs()) {
    if (results.erase(module_[output].bag)) part.outputs.push_back(module_[output].bag);
  }
  std::vector<BagId> lastResort;
  for (const InstrId instr : part.instrs) {
    for (const BagId bag : bagsWritten(module_, instr)) {
      if (!results.erase(bag)) continue;
      const auto isOutside = [&](EntityRef reader) { return !kept.contains(parent(module_, reader)); };
      const bool isTaken = std::ranges::any_of(readers(module_, bag), isOutside);
      if (isTaken || !hasReaders(module_, bag))
        (isTaken && !isFixed_[bag.value] ? part.outputs : lastResort).push_back(bag);
    }
  }
  // Weights and dead work are outputs only if there is nothing else.
  if (part.outputs.empty()) part.outputs = std::move(lastResort);
}

Part PartFinder::partOf(const Selection& selection, DerivedConstants constants) const {
  InstrSet kept(selection.instrs.begin(), selection.instrs.end());
  Part part{module_.id(), {}, selection.inputs, selection.outputs};
  part.isWhole =
      module_.id() == ModuleId{0} && kept.size() == instrCount_ && part.inputs.empty() && part.outputs.empty();
  if (part.isWhole) {
    part.instrs = module_.program();
    for (const InputId input : module_.inputs()) part.inputs.push_back(module_[input].bag);
    for (const OutputId output : module_.outputs()) part.outputs.push_back(module_[output].bag);
    return part;
  }

  part.instrs.assign(kept.begin(), kept.end());
  for (std::size_t next = 0; next < part.instrs.size(); ++next) {
    for (const InstrId needed : prerequisitesOf(part.instrs[next], selection, constants)) {
      if (kept.insert(needed).second) part.instrs.push_back(needed);
    }
  }
  std::ranges::sort(part.instrs, {}, [&](InstrId instr) { return order_[instr]; });
  findInputs(kept, part);
  if (part.outputs.empty()) findOutputs(selection.instrs, kept, part);
  for (const std::vector<BagId>* ends : {&part.inputs, &part.outputs}) {
    for (const BagId bag : *ends) {
      if (canCross(bag) || (ends == &part.inputs && module_[bag].role == BagRole::Variable && isInput(module_, bag)))
        continue;
      unsupported("{} would be an {} of the part, but is state, a handle or a list, which no file can hold",
                  describe(module_, bag), ends == &part.inputs ? "input" : "output");
    }
  }
  return part;
}

}  // namespace passlens::engine
