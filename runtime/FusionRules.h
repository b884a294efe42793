#pragma once

#include "core/ir/Module.h"
#include "core/ops/OpCall.h"

namespace passlens::runtime {

/// What a back end can run together, for the passes that propose fused groups. "In strips" means that a few rows at a
/// time go through all members of a group, so that what one writes is still in the cache when the next reads it.
class FusionRules {
public:
  virtual ~FusionRules() = default;

  /// Whether each element of the result comes from one element of each input.
  virtual bool isElementwise(OpKind kind) const = 0;

  /// Why a product cannot add the other operand of `sum`, which reads its result, as it stores. Nothing if it can.
  virtual std::optional<std::string> obstacleToAdding(const OpCall& product, const OpCall& sum) const = 0;

  /// Whether the kernel for a call that is not declined can compute its result a strip at a time, and has enough rows.
  virtual bool runsInStrips(const OpCall& call) const = 0;

  /// Whether it reads that input from its start to its end as it writes its result.
  virtual bool readsInOrder(const OpCall& call, std::size_t slot) const = 0;

  /// Whether a chain is worth fusing even if its tensors would stay in the cache anyway, since each launch costs time.
  virtual bool gainsOnSmallTensors() const { return false; }

  /// Whether the call is a product that fetches its weights as fast as it uses them, even for a single strip.
  virtual bool streamsWeights(const OpCall& /*call*/) const { return false; }

  /// Whether the members, in the order in which they would run, are attention that can do without its Transposes, by
  /// reading and writing the heads where they lie.
  virtual bool attendsInPlace(const Module& /*module*/, std::span<const InstrId> /*members*/) const { return false; }
};

}  // namespace passlens::runtime
