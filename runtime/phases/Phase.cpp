#include "runtime/phases/Phase.h"

#include <algorithm>

#include "core/ir/Queries.h"
#include "core/support/MemoryTally.h"

namespace passlens::runtime {

bool RunHost::isWatched(const Location& object) const {
  return std::binary_search(watched.begin(), watched.end(), object);
}

void Phase::report(InstrId instr, const Kernel* kernel, StepOutcome outcome) const {
  // What the observer keeps is no part of the run's memory.
  const MemoryTally::Scope uncounted(nullptr);
  for (const ObjectId id : host.watched.empty() ? std::vector<ObjectId>() : objectsWritten(module, instr)) {
    const Object& object = module[id];
    if (!host.isWatched({module.id(), id}) || isOnDevice(module[object.bag])) continue;
    outcome.objects.push_back(id);
    if (object.layout.isDense()) {
      memory.bind(object, outcome.results.emplace_back(TensorRef{object, true}));
    } else {
      outcome.results.push_back(TensorRef::constantOf(memory.read(object)));
    }
  }
  host.observer({{module.id(), instr}, outcome.seconds, kernel, outcome.objects, outcome.results, outcome.start});
}

std::pair<Operation, OpCall> Phase::acceptedCall(InstrId eval, const Backend& by) const {
  std::optional<Operation> operation = matchOperation(module, eval);
  if (!operation) unsupported("it is not lowered: its tree is more than one operator");
  OpCall call = callOf(module, *operation);
  if (const std::optional<std::string> reason = by.decline(call)) throw Unsupported(*reason);
  return {*std::move(operation), std::move(call)};
}

bool isOnDevice(const Bag& bag) {
  if (bag.slot) return !usesHostMemory(bag.slot->backend);
  const auto makesIt = [&](BackendId backend) {
    return !usesHostMemory(backend) && bag.lowerInfo->def_backends().contains(backend);
  };
  return bag.role == BagRole::Temporary && bag.lowerInfo && bag.bytes() && std::ranges::any_of(allBackends(), makesIt);
}

}  // namespace passlens::runtime
