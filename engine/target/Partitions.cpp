#include "engine/target/Partitions.h"

#include <algorithm>
#include <set>

#include "core/ir/Queries.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

/// Takes the first operator that is ready, and with it all others of its place that are or become ready. Then again.
std::vector<Partition> greedyPartitions(const Module& module, const std::function<std::string(InstrId)>& placeOf) {
  const std::vector<InstrId> program = module.program();
  std::map<BagId, std::size_t> lastWriter;
  std::vector<std::size_t> waitingFor(program.size());
  std::vector<std::vector<std::size_t>> followers(program.size());
  std::map<std::string, std::set<std::size_t>> ready;
  for (std::size_t index = 0; index < program.size(); ++index) {
    for (const BagId bag : bagsRead(module, program[index])) {
      if (!lastWriter.contains(bag)) continue;
      followers[lastWriter[bag]].push_back(index);
      ++waitingFor[index];
    }
    for (const BagId bag : bagsWritten(module, program[index])) lastWriter[bag] = index;
    if (waitingFor[index] == 0) ready[placeOf(program[index])].insert(index);
  }

  std::vector<Partition> partitions;
  while (!ready.empty()) {
    const auto next = std::ranges::min_element(ready, {}, [](const auto& entry) { return *entry.second.begin(); });
    Partition& partition = partitions.emplace_back(Partition{module.id(), next->first});
    while (!next->second.empty()) {
      const std::size_t index = next->second.extract(next->second.begin()).value();
      partition.instrs.push_back(program[index]);
      for (const std::size_t follower : followers[index]) {
        if (--waitingFor[follower] == 0) ready[placeOf(program[follower])].insert(follower);
      }
    }
    ready.erase(next);
  }
  return partitions;
}

/// The instructions of the largest partitions in a place.
std::set<InstrId> inLargest(std::vector<Partition> partitions, const std::string& place, std::size_t most) {
  std::erase_if(partitions, [&](const Partition& partition) { return partition.place != place; });
  std::ranges::stable_sort(partitions, std::greater(),
                           [](const Partition& partition) { return partition.instrs.size(); });
  std::set<InstrId> instrs;
  for (const Partition& partition : std::span(partitions).first(std::min(most, partitions.size())))
    instrs.insert(partition.instrs.begin(), partition.instrs.end());
  return instrs;
}

}  // namespace

std::vector<Partition> partitionsOf(const Model& shipped, const RunnerReply& reply, std::span<const Rejection> rejected,
                                    std::string_view ownName) {
  const std::string host = !reply.host.empty() ? reply.host : reply.accelerator.empty() ? printable(ownName) : "CPU";
  std::map<Location, std::string> places;
  for (const RunnerReply::Partition& partition : reply.partitions) {
    for (const InstrId instr : partition.instrs) places[{partition.module, instr}] = partition.place;
  }
  for (const Rejection& rejection : rejected) places[rejection.instr] = host;
  const std::string& otherwise =
      reply.accelerator.empty() || !reply.partitions.empty() || reply.delegated == 0 ? host : reply.accelerator;

  std::vector<Partition> all;
  for (const Module& module : shipped.modules()) {
    std::vector<Partition> partitions = greedyPartitions(module, [&](InstrId instr) {
      const auto found = places.find({module.id(), instr});
      return found == places.end() ? otherwise : found->second;
    });
    if (reply.mostPartitions) {
      const std::set<InstrId> taken = inLargest(partitions, reply.accelerator, *reply.mostPartitions);
      partitions =
          greedyPartitions(module, [&](InstrId instr) { return taken.contains(instr) ? reply.accelerator : host; });
    }
    for (Partition& partition : partitions) {
      partition.isDelegated = partition.place != host;
      all.push_back(std::move(partition));
    }
  }
  return all;
}

std::vector<Transfer> transfersBetween(const Model& shipped, std::span<const Partition> partitions) {
  std::vector<Transfer> transfers;
  std::map<Location, std::vector<std::string>> placesOf;  // The first computes the object.
  for (const Partition& partition : partitions) {
    const Module& module = shipped[partition.module];
    for (const InstrId instr : partition.instrs) {
      for (const ObjectId id : objectsRead(module, instr)) {
        const auto known = placesOf.find({module.id(), id});
        if (known == placesOf.end() || std::ranges::count(known->second, partition.place) > 0) continue;
        known->second.push_back(partition.place);
        const std::uint64_t bytes = byteSize(module[id].type, elementCount(module[id].nominalShape())).value_or(0);
        transfers.push_back({known->first, known->second.front(), partition.place, bytes});
      }
      for (const ObjectId id : objectsWritten(module, instr)) placesOf[{module.id(), id}] = {partition.place};
    }
  }
  return transfers;
}

}  // namespace passlens::engine
