#pragma once

#include "core/ir/Module.h"

namespace passlens::views {

/// Where each value of a module comes from. Data flows through bags, so an object without a producer is fed by
/// whatever writes its bag. The module may be malformed.
class Flow {
public:
  /// What an instruction reads or writes. A Shuffle names only the bag.
  struct Access {
    ObjectId object;
    BagId bag;

    EntityRef entity() const { return object ? EntityRef(object) : EntityRef(bag); }
  };

  explicit Flow(const Module& module);

  const Module& module() const { return *module_; }
  /// All that are not folded: in program order, then the free ones.
  const std::vector<InstrId>& shownInstrs() const { return shown_; }

  Access access(ObjectId object) const;
  std::vector<Access> reads(InstrId instr) const;
  /// Without the variables and resources that it updates in place.
  std::vector<Access> writes(InstrId instr) const;

  /// Whether it computes only from constants, and so is drawn inside the cards of its readers.
  bool isFolded(InstrId instr) const { return folded_[instr.value]; }
  /// Whether the bag is drawn as a row in the cards of its readers: a constant, folded result or mere state.
  bool isInline(BagId bag) const { return module_->find(bag) && inline_[bag.value]; }
  /// The folded instruction that computes a value, if one does.
  InstrId foldedWriter(const Access& value) const;

  /// The instructions and Inputs whose values `reader` gets; with no reader, those at the end of the program.
  std::vector<EntityRef> sources(const Access& value, InstrId reader = {}) const;

  /// Those of the instructions that the module has, and the folded ones that feed them, in program order.
  std::vector<InstrId> withFoldedSources(std::vector<InstrId> instrs) const;

private:
  bool foldsAway(InstrId instr) const;

  const Module* module_;
  std::vector<InstrId> instrs_;
  std::vector<InstrId> shown_;
  std::vector<int> places_;                     ///< By instruction.
  std::vector<bool> folded_;                    ///< By instruction.
  std::vector<bool> inline_;                    ///< By bag.
  std::vector<std::vector<InstrId>> writers_;   ///< By bag, in program order.
  std::vector<std::vector<InstrId>> touchers_;  ///< By bag, in program order: those that update it in place.
};

}  // namespace passlens::views
