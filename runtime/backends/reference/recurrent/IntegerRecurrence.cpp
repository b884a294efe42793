// LSTM and SVDF on integers.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/recurrent/LstmParameters.h"
#include "runtime/backends/reference/recurrent/RecurrentKernels.h"
#include "runtime/backends/reference/recurrent/Sequence.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::recurrent {
namespace {

using enum ElementType;
using Byte = std::int8_t;
using loops::rescaled;
using loops::saturated;
using loops::Short;
using loops::shortLogistic;
using loops::shortProduct;
using loops::shortTanh;

/// What the two integer forms of the full LSTM share. They differ in how they compute gates and outputs.
loops::IntegerLstm commonPartOf(const OpCall& call, const Recurrence& pass) {
  loops::IntegerLstm lstm{pass.input->dim(-1), pass.cells(), pass.units()};
  for (std::size_t i = 0; const Gate& gate : pass.gates) {
    require(!gate.recurrentWeights || gate.recurrentWeights->rank() == 2, "integer weights cannot be a diagonal");
    lstm.gates[i++] = {dataOf<Byte>(gate.inputWeights), dataOf<Byte>(gate.recurrentWeights),
                       dataOf<Short>(gate.peephole), dataOf<Short>(gate.layerNorm), dataOf<std::int32_t>(gate.bias)};
  }
  lstm.projection = dataOf<Byte>(pass.projection);
  lstm.projectionBias = dataOf<std::int32_t>(pass.projectionBias);
  lstm.inputZeroPoint = checkedZeroPoint(*pass.input);
  lstm.hiddenZeroPoint = checkedZeroPoint(*pass.hidden);
  lstm.cellExponent = cellExponentOf(pass);
  lstm.cellLimit = storedLimit<Short>(call.attributes.real("cell_clip"), pass.cell->scale()).value_or(0);
  lstm.projectionLimit = storedLimit<Byte>(call.attributes.real("proj_clip"), call.output().scale()).value_or(0);
  return lstm;
}

/// The form whose products are 8 bits wide and whose other steps go through floats. Each gate has three intermediates:
/// its sum, the input's product and the hidden state's product.
class NarrowLstm {
public:
  NarrowLstm(const OpCall& call, const Recurrence& pass) : call_(call), pass_(pass), common_(commonPartOf(call, pass)) {
    common_.toHidden = splitMultiplier(pass.projection->scale() * 0x1p-15F / pass.hidden->scale());
  }

  void step(const Byte* input, Byte* hidden, Short* cell, Short* values) const {
    const std::int64_t cells = common_.cells;
    for (const GateIndex index : {kForgetGate, kCellGate, kOutputGate})
      computeGate(index, input, hidden, {values + index * cells, static_cast<std::size_t>(cells)});
    common_.updateCell(values, cell);
    for (std::int64_t i = 0; i < cells; ++i)
      values[i] = roundingShift(values[kOutputGate * cells + i] * truncatedToQ0(std::tanh(cell[i] * 0x1p-15F)), 15);
    common_.project(values, true, hidden);
  }

private:
  static Short truncatedToQ0(float value) { return saturated<Short>(static_cast<std::int64_t>(value * 32768)); }

  void computeGate(GateIndex index, const Byte* input, const Byte* hidden, std::span<Short> values) const {
    const Gate& gate = pass_.gates[index];
    const std::span stages = std::span(call_.intermediates).subspan(3 * index, 3);
    const auto add = [&](const TensorRef& weights, const TensorRef& tensor, const Byte* row, const TensorSpec& stage) {
      const Multiplier toStage = multiplierOf(weights, tensor, stage.scale());
      const Multiplier toSum = splitMultiplier(stage.scale() / stages[0].scale());
      const std::int64_t zero = static_cast<Byte>(stage.zeroPoint());
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::int64_t sum = loops::rowProduct(weights.data<Byte>(), i, row, weights.dim(1), tensor.zeroPoint());
        const auto product = saturated<Byte>(rescaled(sum, toStage) + zero);
        values[i] = saturated<Short>(values[i] + rescaled(product - zero, toSum));
      }
    };
    std::ranges::fill(values, 0);
    add(*gate.inputWeights, *pass_.input, input, stages[1]);
    // LiteRT takes the multiplier for the output gate's recurrent product from the wrong place, which makes it zero.
    if (index != kOutputGate) add(*gate.recurrentWeights, *pass_.hidden, hidden, stages[2]);
    normalise(values, gate);
    for (Short& value : values) {
      const float real = value * 0x1p-12F;
      value = truncatedToQ0(index == kCellGate ? std::tanh(real) : 1 / (1 + std::exp(-real)));
    }
  }

  static void normalise(std::span<Short> values, const Gate& gate) {
    float sum = 0;
    float squares = 0;
    for (const float value : values) {
      sum += value;
      squares += value * value;
    }
    const float mean = sum / values.size();
    const float variance = squares / values.size() - mean * mean;
    const float factor = 1 / std::sqrt(variance > 0 ? variance : 1e-8F);
    const float scale = gate.layerNorm->scale();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float real = (values[i] - mean) * factor * gate.layerNorm->data<Short>()[i] * scale +
                         gate.bias->data<std::int32_t>()[i] * (0x1p-10F * scale);
      values[i] = saturated<Short>(std::llround(real * 4096));
    }
  }

  const OpCall& call_;
  const Recurrence& pass_;
  loops::IntegerLstm common_;
};

bool hasIntegerTypes(const OpCall& call) { return hasTypes(call, {Int8, Int8, Int16, Int32, Int16, Int16}); }

bool takesNarrowLstm(const OpCall& call) {
  if (call.intermediates.size() != 12 || !hasIntegerTypes(call)) return false;
  const Recurrence pass = shapes::recurrencesOf(call)[0];
  return !pass.gates[kInputGate].inputWeights && pass.gates[kOutputGate].layerNorm && pass.projection &&
         pass.cell->scale() == 0x1p-15F;
}

NarrowLstm narrowLstmOf(const OpCall& call, const Recurrence& pass) { return {call, pass}; }

template <auto kLstmOf>
void runLstm(const OpCall& call, RunContext& context) {
  const Recurrence pass = shapes::recurrencesOf(call)[0];
  const auto lstm = kLstmOf(call, pass);
  std::vector<Short> gates(4 * pass.cells());
  runPass(call, pass, context, [&](std::int64_t row, std::int64_t batch) {
    lstm.step(rowOf<Byte>(*pass.input, row).data(), rowOf<Byte>(*pass.hidden, batch, pass.units()).data(),
              rowOf<Short>(*pass.cell, batch, pass.cells()).data(), gates.data());
  });
}

bool takesQuantizedBasicLstm(const OpCall& call) {
  return shapes::isBasicLstm(call) && haveTypes(call.inputs, {UInt8, UInt8, UInt8, Int32, Int16}) &&
         haveTypes(call.outputs, {UInt8, Int16, UInt8, Int16}) && call.output(1).scale() == 0x1p-11F;
}

/// Activations are (stored - 128) / 128, and the cell state is in Q4.
void quantizedBasicLstm(const OpCall& call, RunContext& context) {
  const TensorRef& weights = call.input(2);
  const Multiplier toGate = splitMultiplier(4096.0 * call.input(3).scale());
  const std::int64_t weightZero = checkedZeroPoint(weights);
  const std::int64_t units = call.output().dim(1);
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    const std::span joined = joinedRow<std::uint8_t>(call, batch);
    const std::span gates = rowOf<Short>(call.output(3), batch);
    for (std::size_t row = 0; row < gates.size(); ++row) {
      const std::span stored = rowOf<std::uint8_t>(weights, row);
      std::int64_t sum = call.input(3).data<std::int32_t>()[row];
      for (std::size_t i = 0; i < joined.size(); ++i) sum += (joined[i] - 128) * (stored[i] - weightZero);
      gates[row] = saturated<Short>(rescaled(sum, toGate));
    }
    for (std::int64_t i = 0; i < units; ++i) {
      const Short admitted = shortProduct(shortLogistic(gates[i]), shortTanh(gates[units + i]));
      const Short kept = shortProduct(shortLogistic(gates[2 * units + i]), rowOf<Short>(call.input(4), batch)[i]);
      const auto cell = saturated<Short>(roundingShift(admitted, 4) + kept);
      const Short shown = shortProduct(shortLogistic(gates[3 * units + i]), shortTanh(saturated<Short>(2 * cell)));
      rowOf<Short>(call.output(1), batch)[i] = cell;
      rowOf<std::uint8_t>(call.output(0), batch)[i] = 128 + saturated<Byte>(roundingShift(shown, 8));
    }
  }
}

template <ElementType kState>
bool takesSvdf(const OpCall& call) {
  return haveTypes(call.inputs, {Int8, Int8, kState, Int32, kState}) && call.output().type == Int8;
}

template <class T>
void svdf(const OpCall& call, RunContext& context) {
  const loops::IntegerSvdf svdf = integerSvdfOf(call);
  const TensorRef& state = call.input(4);
  requireVariable(state);
  loops::ageMemory(state.data<T>(), state.count());
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    svdf.step(rowOf<Byte>(call.input(0), batch).data(), call.input(1).data<Byte>(), call.input(2).data<T>(),
              dataOf<std::int32_t>(&call.input(3)), rowOf<T>(state, batch, svdf.filters * svdf.memory).data(),
              rowOf<Byte>(call.output(), batch).data());
  }
}

}  // namespace

bool takesWideLstm(const OpCall& call) { return call.intermediates.size() == 5 && hasIntegerTypes(call); }

/// Its five intermediates are the gates and the state before projection.
loops::IntegerLstm integerLstmOf(const OpCall& call, const Recurrence& pass) {
  loops::IntegerLstm lstm = commonPartOf(call, pass);
  for (std::size_t index = 0; index < pass.gates.size(); ++index) {
    const Gate& gate = pass.gates[index];
    if (!gate.inputWeights) continue;
    loops::IntegerGate& plain = lstm.gates[index];
    const float scale = gate.layerNorm ? call.intermediates[index].scale() : kGateScale;
    plain.ofInput = multiplierOf(*gate.inputWeights, *pass.input, scale);
    plain.ofHidden = multiplierOf(*gate.recurrentWeights, *pass.hidden, scale);
    if (gate.peephole) plain.ofCell = splitMultiplier(std::ldexp(gate.peephole->scale(), lstm.cellExponent) / scale);
    if (!gate.layerNorm) continue;
    plain.ofNorm = splitMultiplier(4096.0 * gate.layerNorm->scale());
    plain.leastVariance = static_cast<std::int32_t>(std::clamp(10000 * gate.layerNorm->scale(), 1.0F, 0x1p30F));
  }
  const TensorSpec& shown = call.intermediates[4];
  lstm.toShown = shownMultiplier(shown);
  // Before a projection LiteRT negates the zero point.
  lstm.shownZeroPoint = pass.projection ? loops::differenceOf(0, shown.zeroPoint()) : shown.zeroPoint();
  if (pass.projection) lstm.toHidden = splitMultiplier(pass.projection->scale() * shown.scale() / pass.hidden->scale());
  return lstm;
}

loops::IntegerSvdf integerSvdfOf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const TensorRef& timeWeights = call.input(2);
  const TensorRef& state = call.input(4);
  return {input.dim(-1),
          timeWeights.dim(0),
          timeWeights.dim(1),
          call.output().dim(1),
          splitMultiplier(input.scale() * call.input(1).scale() / state.scale()),
          splitMultiplier(state.scale() * timeWeights.scale() / call.output().scale()),
          checkedZeroPoint(input),
          checkedZeroPoint(state),
          call.output().zeroPoint()};
}

void addIntegerKernels(KernelTable& table) {
  table.add({OpKind::LSTM, OpKind::UnidirectionalSequenceLSTM}, takesWideLstm, runLstm<integerLstmOf>);
  table.add(OpKind::LSTM, takesNarrowLstm, runLstm<narrowLstmOf>);
  table.add(OpKind::LSTM, takesQuantizedBasicLstm, quantizedBasicLstm);
  table.add(OpKind::SVDF, takesSvdf<Int16>, svdf<Short>);
  table.add(OpKind::SVDF, takesSvdf<Int8>, svdf<Byte>);
}

}  // namespace passlens::runtime::reference::recurrent
