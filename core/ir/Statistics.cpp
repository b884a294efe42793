#include "core/ir/Statistics.h"

#include <algorithm>
#include <numeric>

#include "core/ir/Data.h"
#include "core/ir/Lifetimes.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"

namespace passlens {
namespace {

std::array<std::uint64_t, kMostBackends> arenaSizes(const Module& module) {
  std::array<std::uint64_t, kMostBackends> ends{};
  for (const BagId id : module.all<Bag>()) {
    const Bag& bag = module[id];
    if (!bag.slot) continue;
    std::uint64_t& end = ends[bag.slot->backend.value];
    end = std::max(end, bag.slot->offset + bag.bytes().value_or(0));
  }
  return ends;
}

}  // namespace

std::int64_t macsOf(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(&module[instr]);
  if (!eval || !module.find(eval->root) || !infoOf(module[mainOp(module, *eval)].kind).costRule) return 0;
  const std::optional<Operation> operation = matchOperation(module, instr);
  if (!operation) return 0;

  OpCall call{operation->kind, operation->attributes};
  const auto nominal = [&](ObjectId id) {
    const Object* object = module.find(id);
    return object ? TensorRef{{object->type, object->nominalShape()}, true} : TensorRef{};
  };
  for (const ObjectId input : operation->inputs) call.inputs.push_back(nominal(input));
  for (const ObjectId output : operation->outputs) call.outputs.push_back(nominal(output));
  return macsOf(call);
}

ModelStatistics statisticsOf(const Model& model) {
  ModelStatistics statistics{.weightBytes = weightBytes(model)};
  for (const Module& module : model.modules()) {
    for (const InstrId instr : module.program()) {
      ++statistics.instrs;
      statistics.macs += std::min(macsOf(module, instr), INT64_MAX - statistics.macs);
    }
    statistics.peakBytes += peakLiveBytes(arenaLifetimes(module));
    statistics.arenaBytes += arenaBytes(module);
  }
  return statistics;
}

std::map<std::string, std::size_t> operatorCounts(const Module& module) {
  std::map<std::string, std::size_t> counts;
  for (const InstrId instr : module.program()) ++counts[instrName(module, instr)];
  return counts;
}

std::uint64_t arenaBytes(const Module& module, BackendId backend) { return arenaSizes(module)[backend.value]; }

std::uint64_t arenaBytes(const Module& module) {
  const auto sizes = arenaSizes(module);
  return std::reduce(sizes.begin(), sizes.end());
}

}  // namespace passlens
