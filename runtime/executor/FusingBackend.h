// A back end that can run a fused group of instructions as one step.
#pragma once

#include "runtime/Backend.h"

namespace passlens::runtime {

/// One call of a group. It has bytes for the tensors that come from outside, and the last one for its result.
struct FusedCall {
  OpCall call;
  /// For each input, the earlier call whose whole result it is.
  std::vector<std::optional<std::size_t>> sources;
};

/// Gives the last call's result, with the same bits as the calls' own kernels would.
class FusedKernel {
public:
  virtual ~FusedKernel() = default;

  virtual std::size_t scratchBytes() const = 0;
  /// Unless `weights` is empty, it gets for each call a number in proportion to the time that went into it.
  virtual void run(std::byte* scratch, const std::stop_token& stop, std::span<double> weights) = 0;
  /// To describe a call by.
  virtual const Kernel& kernelOf(std::size_t call) const = 0;
};

class FusingBackend : public Backend {
public:
  /// The calls were not declined, and their memory never moves. Null if they must run one by one.
  virtual std::unique_ptr<FusedKernel> prepareFused(std::vector<FusedCall> calls) = 0;
};

}  // namespace passlens::runtime
