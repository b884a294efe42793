// A channels-first model has Transposes around each convolution, with operators between them that work in any layout.
// This pass finds each connected region of such operators after a Transpose, and moves the whole region to the layout
// before that Transpose if fewer Transposes are then needed at its borders. Any permutation will do.
#include <algorithm>
#include <map>
#include <set>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"
#include "passes/graph/Relayout.h"

namespace passlens::passes {
namespace {

/// A value that the region reads or computes, and how to have it in the new layout.
struct Value {
  bool isComputed = false;
  bool isNeededOutside = false;   ///< In the old layout, other than by `exit`.
  std::optional<Producer> entry;  ///< The Transpose that makes it from the new layout.
  std::optional<Producer> exit;   ///< A Transpose that turns it into the new layout.
  ObjectId twin;
  InstrId firstReader;
};

class Region {
public:
  Region(const Module& module, const ProgramOrder& order, Permutation permutation, ObjectId seed)
      : module_(module), order_(order), permutation_(std::move(permutation)), inverse_(inverseOf(permutation_)) {
    grow(seed);
    for (auto& [id, value] : values_) findBorders(id, value);
  }

  std::size_t size() const { return members_.size(); }
  const std::map<ObjectId, Value>& values() const { return values_; }

  void move(Editor& editor) {
    for (auto& [place, member] : members_) {
      Operation moved = member.operation;
      const std::vector<std::size_t> slots = featureSlots(module_, member.operation, rank()).value();
      for (const std::size_t slot : slots) moved.inputs[slot] = twinOf(editor, moved.inputs[slot], member.instr);
      permuteArguments(editor, member.operation, moved, permutation_);
      for (ObjectId& result : moved.outputs) result = defineTwin(editor, result, member.instr);
      rewire(editor, member.instr, moved);
    }
    for (const auto& [id, value] : values_) {
      if (value.entry) eraseIfUnread(editor, value.entry->instr, value.firstReader);
    }
  }

private:
  int rank() const { return std::ssize(permutation_); }

  void grow(ObjectId seed) {
    std::vector<ObjectId> pending{seed};
    values_[seed];
    const auto reach = [&](ObjectId id) {
      if (values_.try_emplace(id).second) pending.push_back(id);
    };
    const auto join = [&](InstrId instr, ObjectId through) {
      if (!order_[instr].valid() || members_.contains(order_[instr])) return;
      std::optional<Operation> operation = matchOperation(module_, instr);
      const auto slots = operation ? featureSlots(module_, *operation, rank()) : std::nullopt;
      const auto holds = [&](std::size_t slot) { return operation->inputs[slot] == through; };
      if (!slots || (producer(module_, through) != instr && std::ranges::none_of(*slots, holds))) return;
      for (const std::size_t slot : *slots) reach(operation->inputs[slot]);
      for (const ObjectId result : operation->outputs) {
        reach(result);
        values_[result].isComputed = true;
      }
      members_.emplace(order_[instr], Producer{instr, *std::move(operation)});
    };
    while (!pending.empty()) {
      const ObjectId id = pending.back();
      pending.pop_back();
      join(producer(module_, id), id);
      for (const EntityRef use : consumers(module_, id)) join(parent(module_, use), id);
    }
  }

  /// The Transpose that computes the object by this permutation, if it does nothing else.
  std::optional<Producer> transposeInto(ObjectId result, const Permutation& wanted) const {
    std::optional<Producer> found = producerOf(module_, result);
    if (!found || permutationOf(module_, found->operation) != wanted) return std::nullopt;
    const ObjectId source = found->operation.input(0);
    const bool isPlain =
        isSteady(module_, source) && module_[source].ranked && sameQuantization(module_[source], module_[result]);
    return isPlain ? found : std::nullopt;
  }

  void findBorders(ObjectId id, Value& value) const {
    value.entry = transposeInto(id, permutation_);
    value.isNeededOutside = isOutput(module_, module_[id].bag);
    for (const EntityRef use : consumers(module_, id)) {
      const InstrId reader = parent(module_, use);
      if (members_.contains(order_[reader])) continue;
      const std::vector<ObjectId> results =
          order_[reader].valid() ? objectsWritten(module_, reader) : std::vector<ObjectId>();
      if (!value.entry && !value.exit && results.size() == 1 && !values_.contains(results[0])) {
        value.exit = transposeInto(results[0], inverse_);
        if (value.exit) continue;
      }
      value.isNeededOutside = true;
    }
  }

  ObjectId addTwin(Editor& editor, ObjectId id) const {
    const Object& object = module_[id];
    const ObjectId twin = editor.addTemporary({object.type, permuted(object.shape, inverse_), object.quantization},
                                              object.name + "/transposed", object.origins);
    if (std::ssize(object.standIn) == rank())
      editor.update(twin, [&](Object& copy) { copy.standIn = permuted(object.standIn, inverse_); });
    return twin;
  }

  InstrId addTranspose(Editor& editor, ObjectId from, const Permutation& axes, ObjectId into) const {
    Operation transpose =
        operationOf(OpKind::Transpose, {from, addIntegerConstant(editor, axes, module_[into].name + "/permutation")});
    transpose.outputs = {into};
    return editor.addEval(transpose);
  }

  /// Readers come in program order, so the first is the place to make a value that comes from outside.
  ObjectId twinOf(Editor& editor, ObjectId id, InstrId reader) {
    Value& value = values_.at(id);
    if (value.twin) return value.twin;
    value.firstReader = reader;
    if (value.entry) {
      value.twin = value.entry->operation.input(0);
    } else if (value.exit) {
      value.twin = value.exit->operation.outputs[0];
      if (order_[reader] < order_[value.exit->instr]) {
        // A new instruction, since the old one's place in `order_` would be wrong from now on.
        editor.insertBefore(reader, editor.addEval(value.exit->operation, module_[value.exit->instr].origins));
        editor.erase(value.exit->instr);
      }
    } else {
      value.twin = addTwin(editor, id);
      editor.insertBefore(reader, addTranspose(editor, id, inverse_, value.twin));
    }
    return value.twin;
  }

  ObjectId defineTwin(Editor& editor, ObjectId id, InstrId writer) {
    Value& value = values_.at(id);
    value.twin = value.exit ? value.exit->operation.outputs[0] : addTwin(editor, id);
    if (value.exit) {
      inheritOrigins(editor, writer, value.exit->instr);
      editor.erase(value.exit->instr);
      dropUnused(editor, {&value.exit->operation.inputs[1], 1});
    }
    if (value.isNeededOutside) editor.insertAfter(writer, addTranspose(editor, value.twin, permutation_, id));
    return value.twin;
  }

  const Module& module_;
  const ProgramOrder& order_;
  Permutation permutation_;
  Permutation inverse_;
  std::map<InstrIndex, Producer> members_;
  std::map<ObjectId, Value> values_;
};

/// The Transposes that a move would remove and add.
struct Balance {
  int removed = 0, addedBefore = 0, addedAfter = 0;
  double elementsSaved = 0;
};

Balance balanceOf(const Module& module, const Region& region) {
  Balance balance;
  for (const auto& [id, value] : region.values()) {
    const bool removed = value.isComputed ? value.exit.has_value() : value.entry && !value.isNeededOutside;
    const bool addedBefore = !value.isComputed && !value.entry && !value.exit;
    const bool addedAfter = value.isComputed && value.isNeededOutside;
    balance.removed += removed;
    balance.addedBefore += addedBefore;
    balance.addedAfter += addedAfter;
    balance.elementsSaved += 1.0 * (removed - addedBefore - addedAfter) * elementCount(module[id].nominalShape());
  }
  return balance;
}

void moveRegion(const Site<Instr>& site, const Operation& transpose, Region& region) {
  const Balance balance = balanceOf(site.module, region);
  const int added = balance.addedBefore + balance.addedAfter;
  // Moving a Transpose along is worth it where that brings the region next to an operator that it may fuse into.
  const std::optional<Producer> source = producerOf(site.module, transpose.input(0));
  const bool helpsFusion = balance.addedBefore == 0 && source && infoOf(source->operation.kind).clamps;
  if (added >= balance.removed + helpsFusion)
    return site.decline("the operators after it would need no fewer Transposes in the other layout");
  if (balance.elementsSaved < 0) return site.decline("the Transposes would move more elements than they do now");

  Change change =
      site.begin(fmt::format("the operators after it can work on its input's layout, with {} {} in place of {}", added,
                             added == 1 ? "Transpose" : "Transposes", balance.removed));
  region.move(change);
  change.commit();
}

class NchwToNhwc final : public Pass {
public:
  NchwToNhwc()
      : Pass(
            {"nchw-to-nhwc",
             "Moves Transposes past operators that work in any layout, so that those of a channels-first model cancel.",
             Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      // The members of regions keep their places, so this stays right for them.
      const ProgramOrder order(module);
      std::set<InstrId> seen;
      for (const InstrId id : module.program()) {
        throwIfStopped(context.stop);
        const std::optional<Operation> transpose = seen.contains(id) ? std::nullopt : matchOperation(module, id);
        const std::optional<Permutation> axes = transpose ? permutationOf(module, *transpose) : std::nullopt;
        if (!axes || std::ranges::is_sorted(*axes)) continue;
        Region region(module, order, *axes, transpose->outputs[0]);
        if (region.size() == 0) continue;
        for (const auto& [object, value] : region.values()) {
          if (value.entry) seen.insert(value.entry->instr);
        }
        moveRegion({context, module, id}, *transpose, region);
      }
    }
  }
};

}  // namespace

const Pass& nchwToNhwc() { return instanceOf<NchwToNhwc>(); }

}  // namespace passlens::passes
