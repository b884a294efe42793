// What lowering recorded must agree with the instructions. A stage may be lowered only in part.
#include <algorithm>
#include <map>

#include "core/ir/FusedGroups.h"
#include "core/ir/GlobalData.h"
#include "core/ir/Lifetimes.h"
#include "core/ir/Queries.h"
#include "core/ir/Verifier.h"
#include "core/ir/verifier/Checks.h"
#include "core/support/Limits.h"

namespace passlens::verifier {
namespace {

void checkBackends(const Module& module, Faults& faults) {
  for (const InstrId id : module.program()) {
    const std::optional<BackendId> backend = module[id].backend;
    if (!backend) continue;
    const std::optional<BackendId> phase = module[module.position(id)->block].backend;
    const bool isPermute = backend == kBuiltinBackend && std::holds_alternative<Copy>(module[id].body);
    if (phase && phase != backend && !isPermute)
      faults.error(id, "runs on {} in a phase of {}", nameOf(*backend), nameOf(*phase));

    const auto checkListed = [&](const std::vector<BagId>& bags, auto set, const char* side) {
      for (const BagId bag : bags) {
        if (!module[bag].lowerInfo || ((*module[bag].lowerInfo).*set)().contains(*backend)) continue;
        faults.error(bag, "its {} back ends lack {}, where {} runs", side, nameOf(*backend), describe(module, id));
      }
    };
    checkListed(bagsRead(module, id), &OperandLowerInfo::use_backends, "use");
    // What a Permute writes belongs to the back end that it is written for.
    if (isPermute) continue;
    checkListed(bagsWritten(module, id), &OperandLowerInfo::def_backends, "def");
  }
}

void checkFusedGroups(const Module& module, Faults& faults) {
  for (const BlockId block : module.blocks()) {
    const std::vector<InstrId> instrs = module.instrs(block);
    for (const auto [first, count] : fusedGroups(module, instrs)) {
      const std::span<const InstrId> members = std::span(instrs).subspan(first, count);
      const InstrId last = members.back();
      if (!module[block].backend) {
        faults.error(last, "is in a fused group, but its block has no back end");
      } else if (module[last].group != last) {
        faults.error(last, "its fused group does not end with {}", label(module[last].group));
      } else if (const std::optional<std::string> obstacle = obstacleToGroup(module, members)) {
        faults.error(last, "cannot end a fused group: {}", *obstacle);
      }
    }
  }
}

void checkArenas(const Module& module, Faults& faults) {
  // Per back end and offset, the bag that was placed there last. These never overlap each other.
  std::map<std::pair<BackendId, std::uint64_t>, Lifetime> occupants;
  for (const Lifetime& lifetime : arenaLifetimes(module)) {
    const std::optional<ArenaSlot> slot = module[lifetime.bag].slot;
    if (!slot || lifetime.bytes == 0) continue;
    if (slot->offset % Buffer::kAlignment != 0 || slot->offset > 16 * limits::kTensorElements) {
      faults.error(lifetime.bag, "its arena offset {} is too large or no multiple of {}", slot->offset,
                   Buffer::kAlignment);
      continue;
    }
    auto other = occupants.lower_bound({slot->backend, slot->offset + lifetime.bytes});
    while (other != occupants.begin()) {
      const auto& [place, occupant] = *--other;
      if (place.first != slot->backend || place.second + occupant.bytes <= slot->offset) break;
      if (occupant.last >= lifetime.first) {
        faults.error(lifetime.bag, "overlaps {} in the arena while both are live", describe(module, occupant.bag));
      }
      other = occupants.erase(other);
    }
    occupants[{slot->backend, slot->offset}] = lifetime;
  }
}

}  // namespace

void checkLowering(const Module& module, Faults& faults) {
  checkBackends(module, faults);
  checkFusedGroups(module, faults);
  bool planned = false;
  for (const BagId id : module.all<Bag>()) {
    const Bag& bag = module[id];
    if (!bag.slot) continue;
    planned = true;
    if (bag.role != BagRole::Temporary || !bag.bytes() || isInput(module, id) || isOutput(module, id)) {
      faults.error(id, "lies in an arena, which holds only temporaries of known size");
    }
  }
  if (planned) checkArenas(module, faults);
}

void checkGlobalData(const Model& model, std::vector<Diagnostic>& list) {
  const GlobalDataItem* previous = nullptr;
  for (const GlobalData globalData(model); const GlobalDataItem& item : globalData.items()) {
    Faults faults(model[item.owner.module], list);
    const bool isWeight = item.kind == GlobalDataItem::Kind::Bag || item.kind == GlobalDataItem::Kind::Packed;
    if (item.offset > 16 * limits::kTensorElements || (isWeight && item.offset % kGlobalDataAlignment != 0)) {
      faults.error(item.owner.entity, "its GlobalData offset {} is too large or no multiple of {}", item.offset,
                   kGlobalDataAlignment);
    }
    if (item.data.empty()) continue;
    if (previous && item.offset < previous->offset + previous->data.size() &&
        (item.offset != previous->offset || item.data != previous->data)) {
      faults.error(item.owner.entity, "overlaps other data in GlobalData, at offset {}", item.offset);
    }
    previous = &item;
  }
}

}  // namespace passlens::verifier

bool passlens::hasSoundArenas(const Module& module) {
  std::vector<Diagnostic> list;
  verifier::Faults faults(module, list);
  verifier::checkArenas(module, faults);
  return list.empty();
}
