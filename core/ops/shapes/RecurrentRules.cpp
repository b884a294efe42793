#include "core/ops/shapes/OperandChecks.h"
#include "core/ops/shapes/Recurrence.h"
#include "core/ops/shapes/ShapeRules.h"

namespace passlens::shapes {
namespace {

const TensorRef* operand(const OpCall& call, std::size_t slot) {
  return call.input(slot) ? &call.input(slot) : nullptr;
}

/// `first` is the slot of the weights.
Recurrence rnnAt(const OpCall& call, std::size_t first) {
  return {.gates = {{.inputWeights = operand(call, first),
                     .recurrentWeights = operand(call, first + 1),
                     .bias = operand(call, first + 2)}},
          .hidden = operand(call, first + 3)};
}

/// `first` is the slot of the input gate's weights, and `state` that of the hidden state.
Recurrence lstmAt(const OpCall& call, std::size_t first, std::size_t state) {
  Recurrence pass{.projection = operand(call, first + 15),
                  .projectionBias = operand(call, first + 16),
                  .hidden = operand(call, state),
                  .cell = operand(call, state + 1)};
  for (std::size_t gate = 0; gate < 4; ++gate) {
    pass.gates.push_back({.inputWeights = operand(call, first + gate),
                          .recurrentWeights = operand(call, first + 4 + gate),
                          .bias = operand(call, first + 11 + gate)});
  }
  pass.gates[0].peephole = operand(call, first + 8);
  pass.gates[1].peephole = operand(call, first + 9);
  pass.gates[3].peephole = operand(call, first + 10);
  return pass;
}

/// The auxiliary input has weights of its own, which follow it; without them it is the input of the backward pass.
void addAuxiliaryInput(const OpCall& call, std::size_t slot, std::vector<Recurrence>& passes) {
  const TensorRef* aux = operand(call, slot);
  for (Recurrence& pass : passes) {
    for (Gate& gate : pass.gates) gate.auxWeights = operand(call, ++slot);
  }
  if (passes[0].gates.back().auxWeights) {
    passes[0].aux = passes[1].aux = aux;
  } else if (aux) {
    passes[1].input = aux;
  }
}

void requireMatrix(const TensorRef* tensor, std::int64_t rows, std::int64_t columns, std::string_view what) {
  require(tensor != nullptr, "{} are missing", what);
  requireShape(*tensor, {rows, columns}, what);
}

void requireSequenceLike(const TensorRef& tensor, const TensorRef& input, std::string_view what) {
  requireRank(tensor, input.rank(), what);
  Shape shape = input.shape;
  shape.back() = tensor.dim(-1);
  requireShape(tensor, shape, what);
}

void checkGate(const Gate& gate, const Recurrence& pass) {
  const std::int64_t cells = pass.cells();
  requireMatrix(gate.inputWeights, cells, pass.input->dim(-1), "the input weights of a gate");
  if (pass.aux) requireMatrix(gate.auxWeights, cells, pass.aux->dim(-1), "the auxiliary weights of a gate");
  if (gate.recurrentWeights && gate.recurrentWeights->rank() == 1 && pass.units() == cells) {
    requireCount(*gate.recurrentWeights, cells, "the recurrent weights of a gate");
  } else {
    requireMatrix(gate.recurrentWeights, cells, pass.units(), "the recurrent weights of a gate");
  }
  require(gate.bias != nullptr, "the bias of a gate is missing");
  requireCount(*gate.bias, cells, "the bias of a gate");
  if (gate.peephole) requireCount(*gate.peephole, cells, "the peephole weights");
  if (gate.layerNorm) requireCount(*gate.layerNorm, cells, "the layer norm weights");
}

void checkPass(const Recurrence& pass, const TensorRef& input) {
  const bool lstm = pass.gates.size() > 1;
  require(pass.gates.back().inputWeights && pass.hidden && (pass.cell || !lstm), "weights or states are missing");
  requireRank(*pass.gates.back().inputWeights, 2, "the input weights of a gate");
  requireSequenceLike(*pass.input, input, "the auxiliary input");
  if (pass.aux) requireSequenceLike(*pass.aux, input, "the auxiliary input");
  if (pass.projection) {
    requireRank(*pass.projection, 2, "the projection weights");
    requireMatrix(pass.projection, pass.units(), pass.cells(), "the projection weights");
    if (pass.projectionBias) requireCount(*pass.projectionBias, pass.units(), "the projection bias");
  }
  const bool coupled = lstm && !pass.gates[0].inputWeights;
  for (const Gate& gate : std::span(pass.gates).subspan(coupled ? 1 : 0)) {
    checkGate(gate, pass);
    require(!gate.layerNorm == !pass.gates.back().layerNorm, "only some gates have layer norm weights");
  }
  requireCount(*pass.hidden, times(pass.batches(), pass.units()), "the hidden state");
  if (lstm) requireCount(*pass.cell, times(pass.batches(), pass.cells()), "the cell state");
}

InferredShapes basicLstm(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireRank(input, 2, "the input");
  requireRank(call.input(1), 2, "the previous output");
  const std::int64_t batches = input.dim(0);
  const std::int64_t units = call.input(1).dim(1);
  const Shape state{batches, units};
  requireShape(call.input(1), state, "the previous output");
  requireShape(call.input(2), {4 * units, input.dim(1) + units}, "the weights");
  requireShape(call.input(3), {4 * units}, "the bias");
  requireShape(call.input(4), state, "the previous cell state");
  return std::vector<Shape>{state, state, {batches, input.dim(1) + units}, {batches, 4 * units}};
}

}  // namespace

std::vector<Recurrence> recurrencesOf(const OpCall& call) {
  std::vector<Recurrence> passes;
  std::size_t auxSlot = 0;
  if (call.kind == OpKind::RNN || call.kind == OpKind::UnidirectionalSequenceRNN) {
    passes = {rnnAt(call, 1)};
  } else if (call.kind == OpKind::BidirectionalSequenceRNN) {
    passes = {rnnAt(call, 1), rnnAt(call, 5)};
    auxSlot = 9;
  } else if (call.kind == OpKind::BidirectionalSequenceLSTM) {
    passes = {lstmAt(call, 1, 35), lstmAt(call, 18, 37)};
    auxSlot = 39;
  } else {
    passes = {lstmAt(call, 1, 18)};
    for (std::size_t gate = 0; gate < 4; ++gate) passes[0].gates[gate].layerNorm = operand(call, 20 + gate);
  }
  for (Recurrence& pass : passes) {
    pass.input = &call.input(0);
    pass.timeMajor = call.kind == OpKind::LSTM || call.attributes.flag("time_major");
    pass.backward = &pass != passes.data();
  }
  if (auxSlot) addAuxiliaryInput(call, auxSlot, passes);
  return passes;
}

InferredShapes recurrent(const OpCall& call) {
  if (isBasicLstm(call)) return basicLstm(call);
  const TensorRef& input = call.input(0);
  requireRank(input, call.kind == OpKind::RNN || call.kind == OpKind::LSTM ? 2 : 3, "the input");

  std::vector<Shape> shapes;
  for (const Recurrence& pass : recurrencesOf(call)) {
    checkPass(pass, input);
    if (pass.backward && call.attributes.flag("merge_outputs")) {
      shapes[0].back() += pass.units();
    } else {
      shapes.emplace_back(input.shape).back() = pass.units();
    }
  }
  return shapes;
}

InferredShapes svdf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const TensorRef& timeWeights = call.input(2);
  requireRank(input, 2, "the input");
  requireRank(timeWeights, 2, "the time weights");
  const std::int64_t filters = timeWeights.dim(0);
  const std::int64_t rank = call.attributes.integer("rank");
  require(rank > 0 && filters % rank == 0, "the rank {} does not divide {} filters", rank, filters);
  require(timeWeights.dim(1) > 0, "the memory has no length");
  requireShape(call.input(1), {filters, input.dim(1)}, "the feature weights");
  if (call.input(3)) requireCount(call.input(3), filters / rank, "the bias");
  requireCount(call.input(4), times(input.dim(0), timeWeights.count()), "the state");
  return result({input.dim(0), filters / rank});
}

InferredShapes gru(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireRank(input, 3, "the input");
  requireRank(call.input(1), 2, "the recurrent weights");
  const std::int64_t units = call.input(1).dim(1);
  requireShape(call.input(1), {3 * units, units}, "the recurrent weights");
  requireShape(call.input(3), {3 * units, input.dim(2)}, "the input weights");
  for (const int slot : {2, 4}) {
    if (call.input(slot)) requireCount(call.input(slot), 3 * units, "a bias");
  }
  requireCount(call.input(5), times(input.dim(1), units), "the initial state");
  return result({call.attributes.flag("return_sequences") ? input.dim(0) : 1, input.dim(1), units});
}

}  // namespace passlens::shapes
