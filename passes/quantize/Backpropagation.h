// How much each element of each tensor matters to a model's outputs, from one backward pass.
//
// Each element of an output gets a gradient of random sign. A change d of an inner tensor then has the squared sum
// (g . d)^2 whose mean is the squared error that d causes in all outputs together.
#pragma once

#include <map>

#include "core/ir/Operation.h"
#include "passes/quantize/Gradients.h"

namespace passlens::passes::quantize {

/// The values that tensors took in one run. In a module that ran several times, they are those of its last call.
using Tape = std::map<Location, Tensor>;

/// The tensors that a tape must have. It leaves out those that are only another shape of one.
std::vector<Location> tensorsToRecord(const Model& model);

/// The mean energy of each output of the entry modules. Values of unlike size count apart, as in
/// runtime::MagnitudeGroups, so that the large ones cannot hide errors in the small ones.
class OutputEnergies {
public:
  void add(const Location& output, const Tensor& value);
  /// With these, a squared error of 1 is as large as the output itself.
  Tensor gradientFor(const Location& output, const Tensor& value, std::uint64_t seed) const;

private:
  struct Energy {
    std::vector<double> ofGroups;
    std::size_t samples = 0;
  };
  std::map<Location, Energy> energies_;
};

class GradientVisitor {
public:
  virtual ~GradientVisitor() = default;

  /// For each float32 tensor that is not constant.
  virtual void visitTensor(const Location& tensor, const Tensor& value, const Tensor& gradient) = 0;
  /// For each operator with a float32 result. `ofOperands` are its own shares of its operands' gradients.
  virtual void visitOperator(const Location& instr, const OpCall& call, const Tensor& ofResult,
                             const Gradients& ofOperands) = 0;
};

/// Where the chain rule does not reach, as through a custom operator or an ArgMax, it takes a relative error to stay as
/// large as it is. A loop counts as its last round.
void backpropagate(const Model& model, ModuleId entry, Tape tape, const OutputEnergies& energies, std::uint64_t seed,
                   Calculator& calculator, GradientVisitor& visitor);

}  // namespace passlens::passes::quantize
