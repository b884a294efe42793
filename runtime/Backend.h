#pragma once

#include <any>
#include <stop_token>

#include "core/ir/Model.h"
#include "core/ops/OpCall.h"
#include "runtime/BackendRegistry.h"

namespace passlens::runtime {

/// What a kernel may ask of whoever runs it.
class RunContext {
public:
  virtual ~RunContext() = default;

  /// At least Kernel::scratchBytes(), aligned as a Buffer is, with any contents.
  virtual std::span<std::byte> scratch() = 0;

  /// Hands over a result that has no memory in the call: a string tensor, or any whose shape rule gave nothing.
  virtual void setOutput(std::size_t slot, Tensor value) = 0;

  /// A value that all modules share and that lasts until the state is reset: a resource variable, a hash table, a
  /// random generator. It is empty at first.
  virtual std::any& state(const std::string& key) = 0;

  virtual std::vector<Tensor> callModule(ModuleId module, std::vector<Tensor> arguments) = 0;
  virtual const Model& model() const = 0;
  virtual const std::stop_token& stopToken() const = 0;
};

/// An operator made ready for fixed shapes, types and constants.
class Kernel {
public:
  virtual ~Kernel() = default;

  /// `call` is the prepared one with bytes for all tensors, which may lie elsewhere at each run. No output overlaps an
  /// input, except that a carried result of DynamicUpdateSlice may be the very memory of its first. Up to
  /// Buffer::kSlack bytes past the end of an input that is not constant may be read.
  virtual void run(const OpCall& call, RunContext& context) = 0;

  virtual std::size_t scratchBytes() const { return 0; }
  /// How much it keeps of weights in an order of its own.
  virtual std::size_t packedBytes() const { return 0; }
  /// Its tile sizes, if it has any.
  virtual std::string geometry() const { return {}; }
  /// What it does, in a few words: "depthwise 3x3, AVX2".
  virtual std::string description() const = 0;
};

/// What a back end would make of a call, for showing to the user.
struct KernelReport {
  std::string kernel;    ///< As Kernel::description(), or a shader's name.
  std::string geometry;  ///< Tile or dispatch sizes.
  std::string source;    ///< A shader's text.
  std::size_t scratchBytes = 0;
  std::size_t packedBytes = 0;
};

class FusionRules;
struct Phase;

/// One phase of a plan, ready to run.
class CompiledPhase {
public:
  virtual ~CompiledPhase() = default;
  virtual void run() = 0;
};

/// Derive from HostBackend or Accelerator, which compile a phase from its kernels.
class Backend {
public:
  virtual ~Backend() = default;

  /// Why it cannot run the call, or nothing if it can. Judges by types and attributes: shapes may still be dynamic.
  virtual std::optional<std::string> decline(const OpCall& call) const = 0;

  /// Chooses, packs and allocates. The call was not declined, its inputs are static, and its outputs have the shapes
  /// that inferShapes() gave, if it gave any. The kernel may refer to this back end and to the call's constants.
  virtual std::unique_ptr<Kernel> prepare(const OpCall& call) = 0;

  /// Makes a phase of a plan ready to run. The result may refer to this back end, and to all that the phase refers to.
  virtual std::unique_ptr<CompiledPhase> compile(const Phase& phase) = 0;

  /// Whether it would run the reference kernel for a call that it takes, for want of one of its own. It packs nothing.
  /// False if that depends on shapes which are not known yet.
  virtual bool needsPlainKernel(const OpCall& /*call*/) { return false; }

  /// What the fusion passes may propose to it. Null if it runs no groups.
  virtual const FusionRules* fusionRules() const { return nullptr; }
  /// Why it cannot run these Evals as one fused group, or nothing if it can. It packs nothing.
  virtual std::optional<std::string> declineGroup(const Module& module, std::span<const InstrId> members);

  /// Measures how long it takes to move so many bytes between the host's memory and its own.
  virtual double transferSeconds(std::uint64_t /*bytes*/) { return 0; }

  /// The data that it wants in GlobalData for such a call. Host back ends pack in prepare() instead.
  virtual std::vector<PackedOperand> pack(const OpCall& /*call*/) { return {}; }

  /// For such a call. The default prepares a kernel and asks it.
  virtual KernelReport report(const OpCall& call);
};

}  // namespace passlens::runtime
