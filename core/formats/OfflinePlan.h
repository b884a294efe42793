// TFLite Micro's offline memory plan: metadata with each tensor's offset in the arena, or -1 to leave it to the
// runtime. Tensors share memory if they are not needed at the same time, so a pass can make an offset unsafe.
#pragma once

#include "core/ir/FileExtras.h"

namespace passlens {

/// What the plan assumes, for the modules that it came with. Empty if it is malformed or does not fit their tensors.
std::vector<PlannedUse> plannedUses(const Bytes& plan, std::span<const Module> modules);

struct RenewedPlan {
  Bytes plan;
  std::size_t released = 0;  ///< How many tensors lost their offsets.
  bool remade = false;       ///< Whether it was made anew.
};

/// The plan for a later stage, or nothing if it cannot be renewed.
///
/// In the plan of an opened file, a tensor keeps its offset if it is no larger and lives no longer than before. Throws
/// Unsupported if a custom operator's tensor cannot keep it, since a compiled program has the offset built in.
/// Any other plan, such as one that a pass made, stays if it is safe for this stage, and is otherwise made anew.
std::optional<RenewedPlan> renewedPlan(const Bytes& plan, const Model& model);

/// By bag id, with positions in the module's program. As in Micro, an input is needed from the start and an output to
/// the end, and a dynamic tensor has the shape that the file suggests. Constants and variables take 0 bytes.
std::vector<PlannedUse> arenaUses(const Module& module);

bool hasCustomOperator(const Model& model);

struct NewPlan {
  Bytes plan;
  std::int64_t bytes = 0;
  std::int64_t bytesWithout = 0;  ///< What Micro's own planner needs for the same tensors.
};

/// A tight plan for the first subgraph, in which a Reshape's result lies on its input. It leaves the others to Micro.
NewPlan newPlan(const Model& model);

}  // namespace passlens
