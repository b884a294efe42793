#include "core/ir/FusedGroups.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"

namespace passlens {

std::optional<std::int64_t> proposedFusionOf(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(module.find(instr));
  if (!eval || !module.find(eval->root)) return std::nullopt;
  const auto* number = std::get_if<std::int64_t>(module[mainOp(module, *eval)].attributes.find(kFusionAttribute));
  return number ? std::optional(*number) : std::nullopt;
}

std::optional<std::int64_t> fusionOf(const Module& module, InstrId instr) {
  if (const std::optional<std::int64_t> number = proposedFusionOf(module, instr)) return number;
  const Instr* member = module.find(instr);
  return member && member->group ? std::optional<std::int64_t>(member->group.value) : std::nullopt;
}

Attributes withoutFusion(const Attributes& attributes) {
  if (!attributes.find(kFusionAttribute)) return attributes;
  std::vector<Attribute> others(attributes.all().begin(), attributes.all().end());
  std::erase_if(others, [](const Attribute& attribute) { return attribute.name == kFusionAttribute; });
  return Attributes(std::move(others));
}

BagId bagPassedOnlyTo(const Module& module, InstrId instr, std::span<const InstrId> readers) {
  const auto* eval = safe_cast<Eval>(&module[instr]);
  const Object* result = eval && eval->results.size() == 1 ? module.find(eval->results[0]) : nullptr;
  if (!result || !coversBag(module, *result) || module[result->bag].role != BagRole::Temporary) return {};

  const auto staysWithin = [&](const Edge& edge) {
    if (edge.kind == EdgeKind::Def) return edge.other == instr;
    return std::ranges::count(readers, parent(module, edge.other)) > 0;
  };
  for (const Edge& edge : module.entity().edgesTo(result->bag)) {
    const ObjectId view = edge.other.as<Object>();
    if (!view || !coversBag(module, module[view]) || !std::ranges::all_of(module.entity().edgesTo(view), staysWithin))
      return {};
  }
  return result->bag;
}

std::vector<FusedGroup> fusedGroups(const Module& module, std::span<const InstrId> instrs) {
  std::vector<FusedGroup> groups;
  for (std::size_t first = 0, end = 1; first < instrs.size(); first = end++) {
    const InstrId group = module[instrs[first]].group;
    if (!group) continue;
    while (end < instrs.size() && module[instrs[end]].group == group) ++end;
    groups.push_back({first, end - first});
  }
  return groups;
}

std::optional<std::string> obstacleToGroup(const Module& module, std::span<const InstrId> members) {
  if (members.size() < 2 || members.size() > kMostFused)
    return fmt::format("a fused group has from 2 to {} operators, not {}", kMostFused, members.size());
  for (const InstrId member : members) {
    if (!isa<Eval>(module[member])) return describe(module, member) + " is no operator";
    if (module[member].plainKernel) return describe(module, member) + " runs a plain kernel";
    if (member != members.back() && !bagPassedOnlyTo(module, member, members))
      return "the result of " + describe(module, member) + " is also needed outside the group";
  }
  return std::nullopt;
}

}  // namespace passlens
