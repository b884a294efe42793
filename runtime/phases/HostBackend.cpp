#include "runtime/phases/HostBackend.h"

#include <algorithm>

#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"
#include "runtime/phases/HostPhase.h"

namespace passlens::runtime {
namespace {

void moveElements(const ElementMove& what) {
  const auto& [move, source, target, width, hasSlack] = what;
  if (const std::int64_t first = move.into.contiguousOffset(move.extents); first >= 0)
    return gather(move.from, move.extents, width, source, target + first * width);
  if (const std::int64_t first = move.from.contiguousOffset(move.extents); first >= 0)
    return scatter(move.into, move.extents, width, source + first * width, target);
  const Buffer dense(elementCount(move.extents) * width);
  gather(move.from, move.extents, width, source, dense.data());
  scatter(move.into, move.extents, width, dense.data(), target);
}

}  // namespace

std::optional<std::vector<FusedCall>> fusedCallsOf(const Module& module, std::span<const InstrId> members) {
  std::vector<FusedCall> calls;
  std::vector<BagId> results;
  for (const InstrId member : members) {
    const std::optional<Operation> operation = matchOperation(module, member);
    const auto isFixed = [&](ObjectId object) { return !object || module[module[object].bag].bytes(); };
    if (!operation || operation->outputs.size() != 1 || !operation->outputs[0] || !isFixed(operation->outputs[0]) ||
        !std::ranges::all_of(operation->inputs, isFixed)) {
      return std::nullopt;
    }
    auto& [call, sources] = calls.emplace_back(FusedCall{callOf(module, *operation)});
    const InferredShapes shapes = inferShapes(call);
    if (!shapes || shapes->at(0) != call.output().shape) return std::nullopt;
    for (const ObjectId input : operation->inputs) {
      const auto source = std::ranges::find(results, input ? module[input].bag : BagId{});
      sources.push_back(source == results.end() ? std::nullopt : std::optional<std::size_t>(source - results.begin()));
    }
    results.push_back(module[operation->outputs[0]].bag);
  }
  return calls;
}

std::unique_ptr<CompiledPhase> HostBackend::compile(const Phase& phase) {
  return std::make_unique<HostPhase>(phase, *this);
}

std::unique_ptr<Kernel> HostBackend::prepare(const OpCall& call) {
  std::unique_ptr<Kernel> own = prepareOwn(call);
  return own ? std::move(own) : preparePlainKernel(call);
}

PlannedMove HostBackend::prepareMove(const ElementMove& move) {
  return [move] { moveElements(move); };
}

std::unique_ptr<Kernel> preparePlainKernel(const OpCall& call) {
  static const std::unique_ptr<Backend> kReference = makeBackend(referenceBackend());
  return kReference->prepare(call);
}

}  // namespace passlens::runtime
