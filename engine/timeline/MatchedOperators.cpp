#include "engine/timeline/MatchedOperators.h"

#include "core/ir/Queries.h"

namespace passlens::engine {

Origins operatorsMatchedAt(const Timeline& timeline, const Moment& moment) {
  const Rewrite& rewrite = rewriteAt(timeline, moment);
  const EntityRef anchor = rewrite.anchor.entity;
  if (anchor.kind == EntityKind::Instr) return rewrite.anchorOrigins;
  const Model before = timeline.modelAt(moment.stage, moment.rewrite - 1);
  const Module& module = before[rewrite.anchor.module];
  const Object* object = module.find(anchor.as<Object>());
  const BagId bag = object ? object->bag : anchor.as<Bag>();
  if (!module.find(bag)) return {};
  std::vector<InstrId> instrs = updaters(module, bag);
  for (const EntityRef reader : readers(module, bag)) instrs.push_back(parent(module, reader));
  Origins origins;
  for (const InstrId instr : instrs) {
    if (module.find(instr)) origins = mergeOrigins(origins, module[instr].origins);
  }
  return origins;
}

}  // namespace passlens::engine
