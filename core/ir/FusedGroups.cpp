#include "core/ir/FusedGroups.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"

namespace passlens {

std::optional<std::int64_t> fusionOf(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(module.find(instr));
  if (!eval || !module.find(eval->root)) return std::nullopt;
  const auto* number = std::get_if<std::int64_t>(module[mainOp(module, *eval)].attributes.find(kFusionAttribute));
  return number ? std::optional(*number) : std::nullopt;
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
  for (const Edge& edge : module.entities().edgesTo(result->bag)) {
    const ObjectId view = edge.other.as<Object>();
    if (!view || !coversBag(module, module[view]) || !std::ranges::all_of(module.entities().edgesTo(view), staysWithin))
      return {};
  }
  return result->bag;
}

std::vector<FusedGroup> fusedGroups(const Module& module, std::span<const InstrId> program) {
  const auto numberAt = [&](std::size_t place) {
    return module[program[place]].backend == BackendKind::Cpu ? fusionOf(module, program[place]) : std::nullopt;
  };
  std::vector<FusedGroup> groups;
  for (std::size_t first = 0, end = 1; first < program.size(); first = end++) {
    const std::optional<std::int64_t> number = numberAt(first);
    while (number && end < program.size() && numberAt(end) == number) ++end;
    const std::span<const InstrId> run = program.subspan(first, end - first);
    const auto isPassedOn = [&](InstrId instr) { return static_cast<bool>(bagPassedOnlyTo(module, instr, run)); };
    if (run.size() > 1 && run.size() <= kMostFused && std::all_of(run.begin(), run.end() - 1, isPassedOn))
      groups.push_back({first, run.size()});
  }
  return groups;
}

}  // namespace passlens
