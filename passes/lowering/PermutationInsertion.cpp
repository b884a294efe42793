// x = cpu:f(); vulkan:g(x); vulkan:h(x) becomes x = f(); x' = Permute(x); g(x'); h(x'). Inputs and outputs belong to
// `builtin`, so they get Permutes too. Between host back ends only plain values get one, since none is needed.
#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

class Inserter {
public:
  Inserter(PassContext& context, const Module& module)
      : context_(context), module_(module), owners_(module.idLimit<Bag>()) {}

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

  static void define(Editor& editor, BagId bag, BackendId backend) {
    editor.update(bag, [&](Bag& changed) { changed.lowerInfo.emplace().addDefBackend(backend); });
    refreshLowerInfo(editor, bag);
  }

  ObjectId addTwin(Editor& editor, ObjectId object) const {
    return editor.addTemporary(module_[object], module_[object].name, module_[object].origins);
  }

  static InstrId addPermute(Editor& editor, ObjectId from, ObjectId into) {
    return editor.add(Instr{Copy{from, into}, {}, kBuiltinBackend});
  }

  void permuteOperands(InstrId instr, BackendId backend) {
    if (const auto* shuffle = safe_cast<Shuffle>(&module_[instr]); shuffle && crossesMemory(shuffle->from, backend)) {
      return permuteWholeBag(instr, shuffle->from, backend);
    }
    for (const ObjectId object : objectsRead(module_, instr)) {
      const BagId bag = module_[object].bag;
      if (!wantsPermute(bag, backend) || std::ranges::count(objectsRead(module_, instr), object) == 0) continue;
      Change change = begin(object, *owner(bag), backend);
      const ObjectId twin = addTwin(change, object);
      for (const EntityRef consumer : consumers(module_, object)) {
        const InstrId reader = parent(module_, consumer);
        if (module_.position(reader) && module_[reader].backend == backend && !isPermute(module_[reader]))
          replaceUsesIn(change, reader, object, twin);
      }
      change.insertBefore(instr, addPermute(change, object, twin));
      define(change, module_[twin].bag, backend);
      refreshLowerInfo(change, bag);
      change.commit();
    }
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
    refreshLowerInfo(change, bag);
    change.commit();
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
      refreshLowerInfo(change, module_[twin].bag);
      refreshLowerInfo(change, bag);
      change.commit();
    }
  }

  void permuteOutput(OutputId output) {
    const BagId bag = module_[output].bag;
    if (!wantsPermute(bag, kBuiltinBackend)) return;
    Change change = begin(output, *owner(bag), kBuiltinBackend);
    change.update(giveOutputItsOwnBag(change, output), [](Instr& copy) { copy.backend = kBuiltinBackend; });
    define(change, module_[output].bag, kBuiltinBackend);
    refreshLowerInfo(change, bag);
    change.commit();
  }

  PassContext& context_;
  const Module& module_;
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
