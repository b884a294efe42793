#include "passes/debugger/Slice.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/ir/Casting.h"
#include "core/ir/Editor.h"
#include "core/ir/InstrOrder.h"
#include "core/ir/Queries.h"
#include "core/ir/Renumber.h"

namespace passlens::passes {
namespace {

/// Numbers each kind of entity from 0, as they are met.
class CompactIds {
public:
  template <class Entity>
  Id<Entity> operator()(Id<Entity> id) {
    std::map<std::uint32_t, std::uint32_t>& known = ids_[kKindOf<Entity>];
    return {known.emplace(id.value, known.size()).first->second};
  }

private:
  std::map<EntityKind, std::map<std::uint32_t, std::uint32_t>> ids_;
};

}  // namespace

View wholeView(const Module& module, BagId bag) {
  for (const ObjectId object : dependent_objects(module, bag)) {
    if (coversBag(module, module[object])) return module[object];
  }
  return {{module[bag].type, {module[bag].size}}, bag};
}

Slice sliceOf(const Module& module, std::span<const InstrId> instrs) {
  ModelBuilder builder(1);
  Editor editor = builder.edit({0});
  const BlockId block = editor.appendBlock();
  CompactIds ids;
  const auto copy = [&]<class Entity>(Id<Entity> id, Entity entity) {
    if constexpr (!std::is_same_v<Entity, Bag>) renumber(ids, entity);
    if (!editor.module().find(ids(id))) editor.addAt(ids(id), std::move(entity));
  };
  const auto copyBag = [&](BagId id) {
    const Bag& bag = module[id];
    copy(id, Bag{bag.type, bag.size, bag.role, bag.data, bag.sparsity, bag.encoding});
  };
  std::set<BagId> read;
  std::set<BagId> written;
  for (const InstrId id : inProgramOrder(module, instrs)) {
    const auto* eval = safe_cast<Eval>(&module[id]);
    for (const auto& objects :
         {eval ? uses(module, eval->root) : objectsRead(module, id), objectsWritten(module, id)}) {
      for (const ObjectId object : objects) {
        copyBag(module[object].bag);
        copy(object, module[object]);
      }
    }
    for (const OpId op : eval ? subtree(module, eval->root) : std::vector<OpId>()) copy(op, module[op]);
    copy(id, Instr{module[id].body, module[id].origins});
    editor.append(block, ids(id));
    for (const BagId bag : bagsRead(module, id)) copyBag(*read.insert(bag).first);
    for (const BagId bag : bagsWritten(module, id)) copyBag(*written.insert(bag).first);
  }

  Slice slice{.outputs = {written.begin(), written.end()}};
  std::ranges::copy_if(read, std::back_inserter(slice.inputs),
                       [&](BagId bag) { return !module[bag].isConstant() && !written.contains(bag); });
  for (const BagId bag : slice.inputs) editor.add(Input{{wholeView(editor.module(), ids(bag))}});
  for (const BagId bag : slice.outputs) editor.add(Output{{wholeView(editor.module(), ids(bag))}});
  slice.model = std::move(builder).finish();
  return slice;
}

}  // namespace passlens::passes
