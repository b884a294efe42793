#include "core/ops/Costs.h"

namespace passlens::costs {
namespace {

std::int64_t product(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &result) ? 0 : result;
}

/// How many vectors along the last axis a tensor holds.
std::int64_t rowsOf(const TensorRef& tensor) { return tensor.dim(-1) > 0 ? tensor.count() / tensor.dim(-1) : 0; }

}  // namespace

std::int64_t convolution(const OpCall& call) { return product(rowsOf(call.output()), call.input(1).count()); }

std::int64_t transposedConvolution(const OpCall& call) {
  const TensorRef& input = call.input(call.kind == OpKind::Convolution2DTransposeBias ? 0 : 2);
  return product(rowsOf(input), call.input(1).count());
}

std::int64_t fullyConnected(const OpCall& call) { return product(call.output().count(), call.input(1).dim(-1)); }

std::int64_t batchMatMul(const OpCall& call) {
  return product(call.output().count(), call.input(0).dim(call.attributes.flag("adj_x") ? -2 : -1));
}

std::int64_t recurrent(const OpCall& call) {
  std::int64_t weights = 0;
  for (std::size_t slot = 1; slot < call.inputs.size(); ++slot) {
    const OperandRole* role = infoOf(call.kind).inputRole(slot);
    if (role && !role->updated && call.inputs[slot].rank() == 2) weights += call.inputs[slot].count();
  }
  return product(rowsOf(call.input(0)), weights);
}

}  // namespace passlens::costs
