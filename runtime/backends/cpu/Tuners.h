// From a call to the routine that computes it.
#pragma once

#include "runtime/Backend.h"
#include "runtime/backends/cpu/Routine.h"

namespace passlens::runtime::cpu {

/// Whether some calls of this operator get a routine.
bool hasTuner(OpKind kind);
/// Whether each element of the result comes from one element of each input.
bool isElementwise(OpKind kind);

/// A routine, with the constants that it reads as data.
class TunedKernel final : public Kernel {
public:
  /// Null leaves the call, which the reference back end must accept, to its kernel.
  static std::unique_ptr<TunedKernel> make(const OpCall& call, Machine machine);

  TunedKernel(Routine routine, const OpCall& call, Machine machine);

  void run(const OpCall& call, RunContext& context) override;
  std::size_t scratchBytes() const override { return routine_.scratchBytes; }
  std::string description() const override { return routine_.description + ", " + std::string(instructionSet_); }

  Routine& routine() { return routine_; }
  /// The addresses that the routine takes for the call's inputs, until they are asked for again.
  std::span<std::byte* const> inputsOf(const OpCall& call);

private:
  Routine routine_;
  std::string_view instructionSet_;
  std::vector<Bytes> substitutes_;  ///< What the routine reads in place of some constants.
  std::vector<std::byte*> inputs_;
};

}  // namespace passlens::runtime::cpu
