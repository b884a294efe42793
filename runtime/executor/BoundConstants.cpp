#include "runtime/executor/BoundConstants.h"

#include <algorithm>

#include "core/ir/GlobalData.h"
#include "core/ir/Rewriter.h"

namespace passlens::runtime {

Model withBoundConstants(Model plan) {
  const GlobalData globalData(plan);
  Rewriter rewriter(std::move(plan), "");
  for (const Module& module : rewriter.model().modules()) {
    Change change = rewriter.begin({module.id()}, "");
    for (const BagId id : module.entity().bag().ids()) {
      const std::optional<std::uint64_t> offset = globalData.data_offset(module.id(), id);
      if (!offset || module[id].data.empty()) continue;
      Bytes bound = globalData.at(*offset, module[id].data.size());
      if (bound.data() == module[id].data.data()) continue;
      // An item lies where the file has it. That may be as bytes, at an address that does not suit wider elements.
      const std::size_t alignment = std::max<std::size_t>(bytesOf(module[id].type), 1);
      if (reinterpret_cast<std::uintptr_t>(bound.data()) % alignment != 0) bound = Bytes::copyOf(bound.text());
      change.update(id, [&](Bag& bag) { bag.data = bound; });
    }
    change.commit();
  }
  return rewriter.model();
}

}  // namespace passlens::runtime
