// x = cpu:f(); vulkan:g(x); vulkan:h(x) becomes x = f(); x' = Permute(x); g(x'); h(x'). Inputs and outputs belong to
// `builtin`, so they get Permutes too. Between host back ends only plain values get one, since none is needed.
#include <algorithm>
#include <set>

#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/lowering/LowerInfoUpdater.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

class Inserter {
public:
  Inserter(PassContext& context, const Module& module)
      : context_(context), module_(module), lowerInfo_(context.rewriter, module), owners_(module.idLimit<Bag>()) {}

  void run() {
    for (const BagId bag : module_.all<Bag>()) {
      // What Permutes or the caller fill has an owner already. Any other bag goes to its first writer.
      const std::vector<InstrId> writers = updaters(module_, bag);
      if (std::ranges::all_of(writers, [&](InstrId writer) { return isPermute(module_[writer]); }))
        owners_[bag.value] = ownerOf(module_, bag);
    }
    for (const InstrId instr : module_.program()) {
      throwIfStopped(context_.stop);
      if (!module_[instr].backend || isPermute(module_[instr])) continue;
      permuteOperands(instr, *module_[instr].backend);
      permuteResults(instr, *module_[instr].backend);
    }
    for (const OutputId output : std::vector(module_.outputs())) permuteOutput(output);
  }

private:
  std::optional<BackendId> owner(BagId bag) const {
    return bag.value < owners_.size() && module_[bag].role == BagRole::Temporary ? owners_[bag.value] : std::nullopt;
  }

  bool crossesMemory(BagId bag, BackendId backend) const {
    return owner(bag) && usesHostMemory(*owner(bag)) != usesHostMemory(backend);
  }

  bool wantsPermute(BagId bag, BackendId backend) const {
    const bool plain = module_[bag].bytes() && module_[bag].type != ElementType::Resource;
    return crossesMemory(bag, backend) || (plain && owner(bag) && owner(bag) != backend);
  }

  Change begin(EntityRef value, BackendId from, BackendId to) {
    return context_.rewriter.begin({module_.id(), value}, fmt::format("{} goes from {} to {}", describe(module_, value),
                                                                      nameOf(from), nameOf(to)));
  }

  /// Gives a bag that a Permute fills to the back end that it is filled for.
  static void define(Editor& editor, BagId bag, BackendId backend) {
    editor.update(bag, [&](Bag& changed) { changed.lowerInfo.emplace().addDefBackend(backend); });
  }

  ObjectId addTwin(Editor& editor, ObjectId object) const {
    return editor.addTemporary(module_[object], module_[object].name, module_[object].origins);
  }

  InstrId addPermute(Editor& editor, ObjectId from, ObjectId into) {
    lowerInfo_.addRead(editor, module_[from].bag, kBuiltinBackend);
    return editor.add(Instr{Copy{from, into}, {}, kBuiltinBackend});
  }

  void permuteOperands(InstrId instr, BackendId backend) {
    if (const auto* shuffle = safe_cast<Shuffle>(&module_[instr]); shuffle && crossesMemory(shuffle->from, backend)) {
      return permuteWholeBag(instr, shuffle->from, backend);
    }
    std::set<ObjectId> seen;
    for (const ObjectId object : objectsRead(module_, instr)) {
      if (wantsPermute(module_[object].bag, backend) && seen.insert(object).second)
        permuteOperand(instr, object, backend);
    }
  }

  /// A Permute between the members of a group would part them.
  InstrId startOfProposedGroup(InstrId instr) const {
    const std::optional<std::int64_t> group = proposedFusionOf(module_, instr);
    while (group) {
      const InstrId previous = module_.position(instr)->previous;
      if (proposedFusionOf(module_, previous) != group || module_[previous].backend != module_[instr].backend) break;
      instr = previous;
    }
    return instr;
  }

  /// One Permute serves this instruction and all later readers on its back end.
  void permuteOperand(InstrId instr, ObjectId object, BackendId backend) {
    const BagId bag = module_[object].bag;
    Change change = begin(object, *owner(bag), backend);
    const ObjectId twin = addTwin(change, object);
    define(change, module_[twin].bag, backend);
    for (const EntityRef consumer : consumers(module_, object)) {
      if (backendOfConsumer(module_, consumer) != backend || isPermute(module_[parent(module_, consumer)])) continue;
      if (!replaceUsesBy(change, consumer, object, twin)) continue;
      lowerInfo_.addRead(change, module_[twin].bag, backend);
      // An op may also have the object as an intermediate or as block scales, which stay as they are.
      const bool readsItStill = std::ranges::count(edgesFrom(module_, consumer), Edge{EdgeKind::Use, object}) > 0;
      if (!readsItStill) lowerInfo_.removeRead(change, bag, backend);
    }
    change.insertBefore(startOfProposedGroup(instr), addPermute(change, object, twin));
    lowerInfo_.commit(change);
  }

  /// Scheduling has seen to it that the bag is complete by now.
  void permuteWholeBag(InstrId shuffle, BagId bag, BackendId backend) {
    Change change = begin(bag, *owner(bag), backend);
    const ObjectId whole =
        change.add(Object{{{module_[bag].type, {module_[bag].size}}, bag}, ObjectKind::Tensor, module_[bag].origins});
    const ObjectId twin = addTwin(change, whole);
    change.update(shuffle, [&](Instr& changed) { std::get<Shuffle>(changed.body).from = module_[twin].bag; });
    change.insertBefore(shuffle, addPermute(change, whole, twin));
    define(change, module_[twin].bag, backend);
    lowerInfo_.moveRead(change, bag, module_[twin].bag, backend);
    lowerInfo_.commit(change);
  }

  /// Where several back ends write parts of one bag.
  void permuteResults(InstrId instr, BackendId backend) {
    for (const BagId bag : bagsWritten(module_, instr)) {
      if (!owners_[bag.value]) owners_[bag.value] = backend;
      if (isa<Shuffle>(module_[instr]) && crossesMemory(bag, backend)) {
        unsupported("{} runs on {}, but writes into the memory of {}", describe(module_, instr), nameOf(backend),
                    nameOf(*owner(bag)));
      }
    }
    for (const ObjectId object : objectsWritten(module_, instr)) {
      const BagId bag = module_[object].bag;
      if (!crossesMemory(bag, backend)) continue;
      Change change = begin(object, backend, *owner(bag));
      const ObjectId twin = addTwin(change, object);
      replaceDef(change, object, twin);
      change.insertAfter(instr, addPermute(change, twin, object));
      lowerInfo_.addWrite(change, module_[twin].bag, backend);
      lowerInfo_.removeWrite(change, bag, backend);
      lowerInfo_.commit(change);
    }
  }

  void permuteOutput(OutputId output) {
    const BagId bag = module_[output].bag;
    if (!wantsPermute(bag, kBuiltinBackend)) return;
    Change change = begin(output, *owner(bag), kBuiltinBackend);
    lowerInfo_.addRead(change, bag, kBuiltinBackend);  // By the Permute.
    change.update(giveOutputItsOwnBag(change, output), [](Instr& copy) { copy.backend = kBuiltinBackend; });
    define(change, module_[output].bag, kBuiltinBackend);
    lowerInfo_.moveRead(change, bag, module_[output].bag, kBuiltinBackend);  // By the caller.
    lowerInfo_.commit(change);
  }

  PassContext& context_;
  const Module& module_;
  LowerInfoUpdater lowerInfo_;
  std::vector<std::optional<BackendId>> owners_;
};

class PermutationInsertion final : public Pass {
public:
  PermutationInsertion()
      : Pass({"permutation-insertion", "Puts a Permute wherever a value goes from one back end to another.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      if (std::ranges::none_of(module.all<Bag>(), [&](BagId bag) { return module[bag].lowerInfo.has_value(); })) {
        if (std::ranges::none_of(module.program(), [&](InstrId instr) { return module[instr].backend.has_value(); }))
          continue;
        Change change =
            context.rewriter.begin({module.id()}, "the instructions have back ends, but the bags have no lower info");
        fillLowerInfo(change);
        change.commit();
      }
      Inserter(context, module).run();
    }
  }
};

}  // namespace

const Pass& permutationInsertion() { return instanceOf<PermutationInsertion>(); }

}  // namespace passlens::passes
