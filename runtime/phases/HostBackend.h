// The base of back ends that work in host memory. They supply kernels, and a HostPhase calls those in order.
#pragma once

#include <functional>

#include "runtime/Backend.h"

namespace passlens::runtime {

/// One call of a fused group. Once it is bound, it has bytes for the tensors that come from outside the group, and the
/// last call has bytes for its result.
struct FusedCall {
  OpCall call;
  /// For each input, the earlier call whose whole result it is.
  std::vector<std::optional<std::size_t>> sources;
};

/// The calls of a group, not yet bound. Nothing if a shape is not settled.
std::optional<std::vector<FusedCall>> fusedCallsOf(const Module& module, std::span<const InstrId> members);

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

/// One move of a Copy or a Shuffle, between memory that stays where it is.
struct ElementMove {
  Shuffle::Move move;
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  std::size_t elementBytes = 0;
  bool sourceHasSlack = false;  ///< Buffer::kSlack bytes past its end may be read.
};
using PlannedMove = std::function<void()>;

class HostBackend : public Backend {
public:
  std::unique_ptr<CompiledPhase> compile(const Phase& phase) final;

  /// Its own kernel, or else the plain one.
  std::unique_ptr<Kernel> prepare(const OpCall& call) final;
  /// As prepare(), but null if it has no kernel of its own for the call.
  virtual std::unique_ptr<Kernel> prepareOwn(const OpCall& call) = 0;
  /// The same for a kernel that is dropped after one run. It may take less memory, but must give the same bits.
  virtual std::unique_ptr<Kernel> prepareOwnForOneRun(const OpCall& call) { return prepareOwn(call); }

  /// The calls were not declined, and their memory never moves. Null if it cannot run them as one.
  virtual std::unique_ptr<FusedKernel> prepareFused(const std::vector<FusedCall>& /*calls*/) { return nullptr; }

  /// The default moves with plain loops.
  virtual PlannedMove prepareMove(const ElementMove& move);
};

/// The reference back end's kernel for a call that it does not decline.
std::unique_ptr<Kernel> preparePlainKernel(const OpCall& call);

}  // namespace passlens::runtime
