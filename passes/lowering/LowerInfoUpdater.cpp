#include "passes/lowering/LowerInfoUpdater.h"

#include "core/ir/Queries.h"
#include "passes/lowering/LowerInfo.h"

namespace passlens::passes {

void LowerInfoUpdater::countAccessesTo(BagId bag) {
  const auto note = [&](Access access, EntityRef by) {
    const std::optional<BackendId> backend = backendOfConsumer(original_, by);
    if (backend && (access == Access::Read || !isPermute(original_[by.as<Instr>()])))
      ++counts_[{bag, access, *backend}];
  };
  for (const auto& [kind, other] : original_.entity().edgesTo(bag)) {
    if (kind == EdgeKind::Claim) {
      ++counts_[{bag, other.as<Output>() ? Access::Read : Access::Write, kBuiltinBackend}];
    } else if (const ObjectId object = other.as<Object>()) {
      for (const EntityRef consumer : consumers(original_, object)) note(Access::Read, consumer);
      if (const InstrId writer = producer(original_, object)) note(Access::Write, writer);
    } else {
      note(kind == EdgeKind::Read ? Access::Read : Access::Write, other);
    }
  }
}

void LowerInfoUpdater::count(Editor& editor, const Key& key, int step) {
  if (counted_.insert(key.bag).second) countAccessesTo(key.bag);
  counts_[key] += step;
  uncommitted_.emplace_back(key, step);

  const auto follow = [&](OperandLowerInfo& info, const Key& each, bool isLeft) {
    if (each.access == Access::Read) {
      isLeft ? info.addUseBackend(each.backend) : info.removeUseBackend(each.backend);
    } else if (isLeft) {
      info.addDefBackend(each.backend);
    } else if (info.def_backends().members().size() > 1) {  // A bag that only Permutes fill keeps its owner.
      info.removeDefBackend(each.backend);
    }
  };
  const std::optional<OperandLowerInfo>& stored = module_[key.bag].lowerInfo;
  OperandLowerInfo info = stored.value_or(OperandLowerInfo{});
  if (stored) {
    follow(info, key, counts_[key] > 0);
  } else {
    // A text file may give lower info to only some of its bags.
    for (auto each = counts_.lower_bound({key.bag, Access::Read, kBuiltinBackend});
         each != counts_.end() && each->first.bag == key.bag; ++each) {
      follow(info, each->first, each->second > 0);
    }
  }
  if (info != stored) editor.update(key.bag, [&](Bag& bag) { bag.lowerInfo = info; });
}

void LowerInfoUpdater::moveRead(Editor& editor, BagId from, BagId to, BackendId backend) {
  addRead(editor, to, backend);
  removeRead(editor, from, backend);
}

void LowerInfoUpdater::commit(Change& change) {
  const std::size_t before = rewriter_.rewriteCount();
  change.commit();
  if (rewriter_.rewriteCount() == before) {
    for (const auto& [key, step] : uncommitted_) counts_[key] -= step;
  }
  uncommitted_.clear();
}

std::optional<BackendId> backendOfConsumer(const Module& module, EntityRef consumer) {
  const InstrId instr = parent(module, consumer);
  return module.position(instr) ? module[instr].backend : std::nullopt;
}

}  // namespace passlens::passes
