#include "passes/lowering/LowerInfo.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

OperandLowerInfo claimsOf(const Module& module, BagId bag) {
  OperandLowerInfo info;
  if (isInput(module, bag)) info.addDefBackend(kBuiltinBackend);
  if (isOutput(module, bag)) info.addUseBackend(kBuiltinBackend);
  return info;
}

void store(Editor& editor, BagId id, OperandLowerInfo info) {
  const Bag& bag = editor.module()[id];
  if (bag.role == BagRole::Variable && info.def_backends().empty()) info = {info.use_backends(), info.use_backends()};
  if (info != bag.lowerInfo.value_or(OperandLowerInfo{}))
    editor.update(id, [&](Bag& changed) { changed.lowerInfo = info; });
}

}  // namespace

bool isPermute(const Instr& instr) { return isa<Copy>(instr) && instr.backend == kBuiltinBackend; }

bool isKernelOperand(const View& view) {
  const std::int64_t first = view.layout.contiguousOffset(view.shape);
  return first >= 0 && isAligned(view.type, first);
}

std::optional<BackendId> ownerOf(const Module& module, BagId bag) {
  if (const std::optional<OperandLowerInfo>& info = module[bag].lowerInfo) {
    for (const BackendId backend : allBackends() | std::views::reverse) {
      if (info->def_backends().contains(backend)) return backend;
    }
  }
  const std::vector<InstrId> writers = updaters(module, bag);
  return writers.empty() ? std::nullopt : module[writers.front()].backend;
}

std::vector<InstrId> readingInstrs(const Module& module, BagId bag) {
  std::vector<InstrId> instrs;
  for (const EntityRef reader : readers(module, bag)) {
    if (const InstrId instr = parent(module, reader); module.position(instr)) instrs.push_back(instr);
  }
  std::sort(instrs.begin(), instrs.end());
  instrs.erase(std::unique(instrs.begin(), instrs.end()), instrs.end());
  return instrs;
}

bool anyReader(const Module& module, BagId bag, const std::function<bool(InstrId)>& meets) {
  const auto isReadThrough = [&](const Edge& edge) {
    if (edge.kind != EdgeKind::Use && edge.kind != EdgeKind::Read) return false;
    const InstrId instr = parent(module, edge.other);
    return module.position(instr) && meets(instr);
  };
  return std::ranges::any_of(module.entity().edgesTo(bag), [&](const Edge& edge) {
    return edge.kind == EdgeKind::Dep ? std::ranges::any_of(module.entity().edgesTo(edge.other), isReadThrough)
                                      : isReadThrough(edge);
  });
}

void fillLowerInfo(Editor& editor) {
  const Module& module = editor.module();
  std::vector<OperandLowerInfo> infos(module.idLimit<Bag>());
  for (const InputId input : module.inputs()) infos[module[input].bag.value] = claimsOf(module, module[input].bag);
  for (const OutputId output : module.outputs()) infos[module[output].bag.value] = claimsOf(module, module[output].bag);
  for (const InstrId instr : module.program()) {
    if (!module[instr].backend) continue;
    for (const BagId bag : bagsRead(module, instr)) infos[bag.value].addUseBackend(*module[instr].backend);
    for (const BagId bag : bagsWritten(module, instr)) infos[bag.value].addDefBackend(*module[instr].backend);
  }
  for (const BagId id : module.all<Bag>()) store(editor, id, infos[id.value]);
}

void cloneConstantFor(Editor& editor, BagId constant, std::span<const InstrId> instrs) {
  const Module& module = editor.module();
  Bag bag = module[constant];
  bag.lowerInfo.reset();
  const BagId clone = editor.add(std::move(bag));
  std::map<ObjectId, ObjectId> clones;
  for (const InstrId instr : instrs) {
    if (isa<Shuffle>(module[instr]))
      editor.update(instr, [&](Instr& changed) { std::get<Shuffle>(changed.body).from = clone; });
    for (const ObjectId id : objectsRead(module, instr)) {
      Object object = module[id];
      if (object.bag != constant) continue;
      object.bag = clone;
      if (!clones.contains(id)) clones[id] = editor.add(std::move(object));
      replaceUsesIn(editor, instr, id, clones[id]);
    }
  }

  OperandLowerInfo ofClone;
  for (const InstrId instr : instrs) {
    if (module[instr].backend) ofClone.addUseBackend(*module[instr].backend);
  }
  store(editor, clone, ofClone);
  if (std::optional<OperandLowerInfo> left = module[constant].lowerInfo) {
    for (const BackendId backend : ofClone.use_backends().members()) {
      const bool isClaimed = backend == kBuiltinBackend && isOutput(module, constant);
      if (!isClaimed && !anyReader(module, constant, [&](InstrId reader) { return module[reader].backend == backend; }))
        left->removeUseBackend(backend);
    }
    store(editor, constant, *left);
  }
}

InstrId giveOutputItsOwnBag(Editor& editor, OutputId id) {
  const Module& module = editor.module();
  const View view = module[id];
  const std::vector<ObjectId> objects = dependent_objects(module, view.bag);
  const auto same = std::ranges::find_if(
      objects, [&](ObjectId object) { return sameSpec(module[object], view) && module[object].layout == view.layout; });
  const ObjectId source = same != objects.end() ? *same : editor.add(Object{view});
  const ObjectId target = editor.addTemporary(view, view.name, module[view.bag].origins);
  editor.update(id, [&](Output& output) {
    output.bag = module[target].bag;
    output.layout = {};
  });
  const InstrId copy = editor.add(Instr{Copy{source, target}});
  editor.append(module.blocks().empty() ? editor.appendBlock() : module.blocks().back(), copy);
  return copy;
}

}  // namespace passlens::passes
