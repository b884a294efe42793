// Recurrent operators with float activations. With 8-bit weights they are hybrid: each vector is quantised on its way
// into a matrix product.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/recurrent/RecurrentKernels.h"
#include "runtime/backends/reference/recurrent/Sequence.h"
#include "runtime/loops/Hybrid.h"

namespace passlens::runtime::reference::recurrent {
namespace {

using Vector = std::span<float>;
using loops::logistic;
constexpr ElementType kFloat = ElementType::Float32;

loops::Squashing squashingOf(const OpCall& call) {
  using enum loops::Squashing;
  const std::string_view name = call.attributes.text("fused_activation_function");
  if (name == "RELU") return ReLU;
  if (name == "RELU6") return ReLU6;
  if (name == "RELU_N1_TO_1") return ReLUN1To1;
  return name == "TANH" ? Tanh : name == "SIGN_BIT" ? SignBit : None;
}

loops::FloatMatrix floatMatrixOf(const TensorRef* weights) {
  return {dataOf<float>(weights), weights && weights->rank() != 2};
}

/// As a loops::FloatMatrix, but its weights may have 8 bits. Old converters stored symmetric int8 weights as uint8, so
/// both are read as int8.
struct AnyMatrix {
  const TensorRef* weights = nullptr;
  bool asymmetric = false;

  static AnyMatrix of(const OpCall& call, const TensorRef* weights) {
    return {weights, call.attributes.flag("asymmetric_quantize_inputs")};
  }

  explicit operator bool() const { return weights != nullptr; }
  float operator[](std::int64_t at) const {
    return weights->type == kFloat ? weights->data<float>()[at] : weights->data<std::int8_t>()[at] * weights->scale();
  }

  void addProduct(const float* values, std::int64_t length, float* sums, std::int64_t rows) const {
    if (weights->type == kFloat) return floatMatrixOf(weights).addProduct(values, length, sums, rows);
    if (weights->rank() != 2) {
      for (std::int64_t row = 0; row < rows; ++row) sums[row] += (*this)[row] * values[row];
      return;
    }
    std::vector<std::int8_t> quantized(length);
    const auto [scale, zeroPoint] = loops::quantizeDynamically(
        values, length, asymmetric,
        [&](std::int64_t i, std::int8_t stored, loops::DynamicScale) { quantized[i] = stored; });
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t sum =
          loops::rowProduct(weights->data<std::int8_t>(), row, quantized.data(), length, zeroPoint);
      sums[row] += static_cast<float>(sum) * (scale * weights->scale(row));
    }
  }
};

/// sums = weights * values + bias, for the operands in these slots.
void applyLayer(const OpCall& call, std::size_t weightSlot, std::size_t biasSlot, Vector values, Vector sums) {
  loops::setToBias(dataOf<float>(&call.input(biasSlot)), std::ssize(sums), sums.data());
  floatMatrixOf(&call.input(weightSlot)).addProduct(values.data(), std::ssize(values), sums.data(), std::ssize(sums));
}

template <class Matrix, class MatrixOf>
loops::FloatLstm<Matrix> lstmOf(const OpCall& call, const Recurrence& pass, const MatrixOf& matrixOf) {
  loops::FloatLstm<Matrix> lstm{pass.input->dim(-1),
                                pass.aux ? pass.aux->dim(-1) : 0,
                                pass.cells(),
                                pass.units(),
                                {},
                                matrixOf(pass.projection),
                                dataOf<float>(pass.projectionBias),
                                squashingOf(call),
                                call.attributes.real("cell_clip"),
                                call.attributes.real("proj_clip")};
  for (std::size_t i = 0; const Gate& gate : pass.gates) {
    lstm.gates[i++] = {matrixOf(gate.inputWeights), matrixOf(gate.auxWeights), matrixOf(gate.recurrentWeights),
                       matrixOf(gate.peephole),     dataOf<float>(gate.bias),  dataOf<float>(gate.layerNorm)};
  }
  return lstm;
}

bool isWeightType(ElementType type) {
  return type == kFloat || type == ElementType::Int8 || type == ElementType::UInt8;
}

bool takesSequence(const OpCall& call) {
  // Slot 2 holds a matrix of weights in every one of these operators.
  const ElementType weights = call.input(2).type;
  return isWeightType(weights) && hasTypes(call, {kFloat, weights, weights, kFloat, kFloat, kFloat});
}

void runSequence(const OpCall& call, RunContext& context) {
  for (const Recurrence& pass : shapes::recurrencesOf(call)) {
    const auto lstm =
        lstmOf<AnyMatrix>(call, pass, [&](const TensorRef* weights) { return AnyMatrix::of(call, weights); });
    std::vector<float> gates(pass.gates.size() * pass.cells());
    runPass(call, pass, context, [&](std::int64_t row, std::int64_t batch) {
      lstm.step(rowOf<float>(*pass.input, row).data(), rowOf<float>(*pass.hidden, batch, pass.units()).data(),
                pass.cell ? rowOf<float>(*pass.cell, batch, pass.cells()).data() : nullptr, gates.data(),
                pass.aux ? rowOf<float>(*pass.aux, row).data() : nullptr);
    });
  }
}

bool takesBasicLstm(const OpCall& call) {
  return shapes::isBasicLstm(call) && haveTypes(call.inputs, {kFloat, kFloat, kFloat, kFloat, kFloat}) &&
         haveTypes(call.outputs, {kFloat, kFloat, kFloat, kFloat});
}

void basicLstm(const OpCall& call, RunContext& context) {
  const std::int64_t units = call.output().dim(1);
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    const Vector joined = joinedRow<float>(call, batch);
    const Vector sums = rowOf<float>(call.output(3), batch);
    applyLayer(call, 2, 3, joined, sums);
    for (std::int64_t i = 0; i < units; ++i) {
      const float cell = logistic(sums[i]) * std::tanh(sums[units + i]) +
                         logistic(sums[2 * units + i]) * rowOf<float>(call.input(4), batch)[i];
      rowOf<float>(call.output(1), batch)[i] = cell;
      rowOf<float>(call.output(0), batch)[i] = logistic(sums[3 * units + i]) * std::tanh(cell);
    }
  }
}

bool takesSvdf(const OpCall& call) {
  const ElementType weights = call.input(1).type;
  return isWeightType(weights) && haveTypes(call.inputs, {kFloat, weights, weights, kFloat, kFloat}) &&
         call.output().type == kFloat;
}

void svdf(const OpCall& call, RunContext& context) {
  const loops::FloatSvdf svdf = floatSvdfOf(call);
  const TensorRef& state = call.input(4);
  requireVariable(state);
  loops::ageMemory(state.data<float>(), state.count());
  std::vector<float> features(svdf.filters);
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    svdf.step(rowOf<float>(call.input(0), batch).data(), AnyMatrix::of(call, &call.input(1)),
              AnyMatrix::of(call, &call.input(2)), dataOf<float>(&call.input(3)),
              rowOf<float>(state, batch, svdf.filters * svdf.memory).data(), features.data(),
              rowOf<float>(call.output(), batch).data());
  }
}

bool takesGru(const OpCall& call) {
  return haveTypes(call.inputs, {kFloat, kFloat, kFloat, kFloat, kFloat, kFloat}) && call.output().type == kFloat;
}

void gru(const OpCall& call, RunContext& context) {
  const TensorRef& output = call.output();
  if (output.count() == 0) return;
  const std::int64_t batches = output.dim(1);
  const std::int64_t units = output.dim(2);
  std::vector<float> states(call.input(5).data<float>(), call.input(5).data<float>() + batches * units);
  std::vector<float> past(3 * units);
  std::vector<float> present(3 * units);
  const bool everyStep = call.attributes.flag("return_sequences");
  for (std::int64_t row = 0; row < call.input(0).dim(0) * batches; ++row) {
    throwIfStopped(context.stopToken());
    const Vector hidden = Vector(states).subspan(row % batches * units, units);
    applyLayer(call, 1, 2, hidden, past);
    applyLayer(call, 3, 4, rowOf<float>(call.input(0), row), present);
    for (std::int64_t i = 0; i < units; ++i) {
      const float keep = logistic(past[i] + present[i]);
      const float reset = logistic(past[units + i] + present[units + i]);
      hidden[i] = keep * hidden[i] + (1 - keep) * std::tanh(present[2 * units + i] + reset * past[2 * units + i]);
    }
    if (everyStep) std::ranges::copy(hidden, rowOf<float>(output, row).begin());
  }
  if (!everyStep) std::ranges::copy(states, output.data<float>());
}

}  // namespace

loops::FloatLstm<> floatLstmOf(const OpCall& call, const Recurrence& pass) {
  return lstmOf<loops::FloatMatrix>(call, pass, floatMatrixOf);
}

loops::FloatSvdf floatSvdfOf(const OpCall& call) {
  return {call.input(0).dim(-1), call.input(2).dim(0), call.input(2).dim(1), call.output().dim(1), squashingOf(call)};
}

void addFloatKernels(KernelTable& table) {
  using enum OpKind;
  table.add({RNN, UnidirectionalSequenceRNN, BidirectionalSequenceRNN, LSTM, UnidirectionalSequenceLSTM,
             BidirectionalSequenceLSTM},
            takesSequence, runSequence);
  table.add(LSTM, takesBasicLstm, basicLstm);
  table.add(SVDF, takesSvdf, svdf);
  table.add(GRU, takesGru, gru);
}

}  // namespace passlens::runtime::reference::recurrent
