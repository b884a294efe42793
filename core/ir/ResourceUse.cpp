#include "core/ir/ResourceUse.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"

namespace passlens {
namespace {

void add(ResourceUse& total, const ResourceUse& part) {
  total.names.insert(part.names.begin(), part.names.end());
  total.reads |= part.reads;
  total.writes |= part.writes;
}

ResourceUse ownUse(const Op& op, bool isGivenHandle) {
  switch (op.kind) {
    case OpKind::VarHandle:
      return {{fmt::format("variable {}/{}", op.attributes.text("container"), op.attributes.text("shared_name"))}};
    case OpKind::Hashtable:
      return {{fmt::format("table {}", op.attributes.integer("table_id"))}};
    case OpKind::AssignVariable:
    case OpKind::HashtableImport:
      return {.writes = true};
    case OpKind::Custom:
      return {.reads = isGivenHandle, .writes = isGivenHandle};
    default:
      return {.reads = isGivenHandle};
  }
}

class Analysis {
public:
  explicit Analysis(const Model& model) : model_(model) {}

  /// Recurses as deep as modules call each other, which the verifier bounds.
  std::map<InstrId, ResourceUse> usesIn(const Module& module) {
    std::map<InstrId, ResourceUse> uses;
    std::map<BagId, std::set<std::string>> namesOfHandles;
    const auto handlesAmong = [&](std::vector<BagId> bags) {
      std::erase_if(bags, [&](BagId bag) { return module[bag].type != ElementType::Resource; });
      return bags;
    };
    for (const InstrId instr : module.program()) {
      const auto* eval = safe_cast<Eval>(&module[instr]);
      const std::vector<BagId> given = handlesAmong(bagsRead(module, instr));
      ResourceUse use = eval ? ownUse(module[mainOp(module, *eval)], !given.empty()) : ResourceUse();
      for (const BagId handle : given) add(use, {namesOfHandles[handle]});
      for (const ModuleId callee : calleesOf(module, instr)) add(use, totalOf(callee));
      for (const BagId handle : handlesAmong(bagsWritten(module, instr))) namesOfHandles.emplace(handle, use.names);
      if (!use.names.empty() || use.reads || use.writes) uses[instr] = std::move(use);
    }
    return uses;
  }

private:
  const ResourceUse& totalOf(ModuleId module) {
    const auto [total, isNew] = totals_.try_emplace(module);
    if (!isNew) return total->second;
    for (const auto& [instr, use] : usesIn(model_[module])) add(total->second, use);
    return total->second;
  }

  const Model& model_;
  std::map<ModuleId, ResourceUse> totals_;
};

}  // namespace

bool ResourceUse::sharesWith(const ResourceUse& other) const {
  return std::ranges::any_of(names, [&](const std::string& name) { return other.names.contains(name); });
}

std::map<InstrId, ResourceUse> resourceUses(const Model& model, ModuleId module) {
  return Analysis(model).usesIn(model[module]);
}

std::vector<ModuleId> calleesOf(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(&module[instr]);
  std::vector<ModuleId> callees;
  for (const OpId op : eval ? subtree(module, eval->root) : std::vector<OpId>())
    std::ranges::copy(calledModules(module[op].attributes), std::back_inserter(callees));
  return callees;
}

std::vector<ModuleId> modulesReachedFrom(const Model& model, ModuleId first, std::span<const InstrId> instrs) {
  std::vector<ModuleId> modules{first};
  std::set<ModuleId> seen{first};
  for (std::size_t next = 0; next < modules.size(); ++next) {
    const Module& module = model[modules[next]];
    for (const InstrId instr : next == 0 ? std::vector(instrs.begin(), instrs.end()) : module.program()) {
      for (const ModuleId callee : calleesOf(module, instr)) {
        if (seen.insert(callee).second) modules.push_back(callee);
      }
    }
  }
  return modules;
}

}  // namespace passlens
