#pragma once

#include "core/ir/Module.h"
#include "views/graph/EntityIndex.h"

namespace passlens::views {

/// A module as its cards show it: which instructions get a card, and where each value comes from. Data flows through
/// bags, so an object without a producer is fed by whatever writes its bag. The module may be malformed.
class CardGraph {
public:
  /// What an instruction reads or writes. A Shuffle names only the bag.
  struct Access {
    ObjectId object;
    BagId bag;

    EntityRef entity() const { return object ? EntityRef(object) : EntityRef(bag); }
  };

  explicit CardGraph(const Module& module);

  /// The graph of another stage, worked out only around the entities in which the two differ. `affected` gets those
  /// whose cards or wires may differ, counting the `marked` ones as edited. It is left without a value if the stages
  /// have too little in common, and then anything may differ.
  CardGraph atStage(const Module& stage, const std::vector<EntityRef>& marked,
                    std::optional<EntitySet>& affected) const;

  const Module& module() const { return module_; }
  /// All that are not folded: in program order, then the free ones.
  const std::vector<InstrId>& shownInstrs() const { return shown_; }

  Access access(ObjectId object) const;
  std::vector<Access> reads(InstrId instr) const;
  /// Without the variables and resources that it updates in place.
  std::vector<Access> writes(InstrId instr) const;

  /// Whether it computes only from constants, and so is drawn inside the cards of its readers.
  bool isFolded(InstrId instr) const { return instr.value < folded_.size() && folded_[instr.value]; }
  /// Whether the bag is drawn as a row in the cards of its readers: a constant, folded result or mere state.
  bool isInline(BagId bag) const { return showingOf(bag) != Showing::Apart; }
  /// Whether it is inline and has such a reader, so that it needs no card of its own in any view.
  bool isInSomeCard(BagId bag) const { return showingOf(bag) == Showing::InlineAndRead; }
  /// The folded instruction that computes a value, if one does.
  InstrId foldedWriter(const Access& value) const;

  /// The instructions and Inputs whose values `reader` gets; with no reader, those at the end of the program.
  std::vector<EntityRef> sources(const Access& value, InstrId reader = {}) const;

  /// Those of the instructions that the module has, and the folded ones that feed them, in program order.
  std::vector<InstrId> withFoldedSources(std::vector<InstrId> instrs) const;

private:
  enum class Showing : std::uint8_t { Apart, InlineButUnread, InlineAndRead };
  /// By bag, each in program order.
  using InstrLists = SharedArray<std::vector<InstrId>>;

  /// It has yet to look at the bags and to fold.
  CardGraph(const Module& module, InstrLists writers, InstrLists inPlaceUpdaters);

  Showing showingOf(BagId bag) const { return bag.value < showing_.size() ? showing_[bag.value] : Showing::Apart; }
  /// Whether the instructions that were not edited follow each other as they did.
  bool keepsOrderOf(const CardGraph& earlier, const std::vector<EntityRef>& edited) const;
  /// `named` holds more bags, whose writers are as before but whose readers may not be.
  void updateFrom(const CardGraph& earlier, const EntitySet& affected, const EntitySet& named);
  /// Appends the instruction to the lists of the wanted bags that it writes.
  void noteWrites(InstrId instr, const std::function<bool(BagId)>& isWanted);
  /// Returns whether that has changed.
  bool decideShowing(BagId bag);
  bool foldsAway(InstrId instr) const;
  /// Decides again for these, and for the readers of each result that is now shown in another way.
  void refold(const std::vector<InstrId>& instrs);
  void listShown();

  Module module_;
  std::vector<InstrId> instrs_;
  std::vector<InstrId> shown_;
  std::vector<int> places_;       ///< By instruction.
  std::vector<bool> folded_;      ///< By instruction.
  std::vector<Showing> showing_;  ///< By bag.
  InstrLists writers_;
  InstrLists inPlaceUpdaters_;
};

}  // namespace passlens::views
