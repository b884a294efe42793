#include "passes/WholeModels.h"

#include "core/diff/StageDiff.h"

namespace passlens::passes {

void replaceModel(Rewriter& rewriter, const Model& after, ModuleId anchor, std::string reason) {
  Rewrite record;
  record.anchor = {anchor};
  record.reason = std::move(reason);
  for (const auto& [where, kind] : diffStages(rewriter.model(), after)) {
    if (where.module != anchor) continue;
    (kind == DiffKind::Added     ? record.added
     : kind == DiffKind::Removed ? record.removed
                                 : record.changed)
        .push_back(where.entity);
  }
  rewriter.replace(after, std::move(record));
}

std::set<ModuleId> modulesCalledFrom(const Model& model, ModuleId caller) {
  std::set<ModuleId> called;
  for (std::vector<ModuleId> pending{caller}; !pending.empty();) {
    const Module& module = model[pending.back()];
    pending.pop_back();
    for (const OpId op : module.all<Op>()) {
      for (const ModuleId callee : calledModules(module[op].attributes)) {
        if (called.insert(callee).second) pending.push_back(callee);
      }
    }
  }
  return called;
}

Attributes withCallees(Attributes attributes, const std::map<ModuleId, ModuleId>& newIds) {
  if (calledModules(attributes).empty()) return attributes;
  std::vector<Attribute> list(attributes.all().begin(), attributes.all().end());
  for (Attribute& attribute : list) {
    std::vector<std::int64_t> indices;
    for (const ModuleId callee : calledModules(Attributes({attribute}))) indices.push_back(newIds.at(callee).value);
    if (indices.empty()) continue;
    attribute.value = std::holds_alternative<std::int64_t>(attribute.value) ? AttributeValue(indices[0]) : indices;
  }
  return Attributes(std::move(list));
}

}  // namespace passlens::passes
