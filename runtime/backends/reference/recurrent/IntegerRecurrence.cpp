// LSTM and SVDF on integers. Gates are int16 in Q3 before their activation and in Q0 after it.
#include <cmath>

#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/backends/reference/recurrent/LstmParameters.h"
#include "runtime/backends/reference/recurrent/RecurrentKernels.h"
#include "runtime/backends/reference/recurrent/Sequence.h"
#include "runtime/backends/reference/recurrent/ShortFixedPoint.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::recurrent {
namespace {

using enum ElementType;
using Byte = std::int8_t;
using Short = std::int16_t;

/// bias + the sum of weight * (value - zeroPoint) for one row of int8 weights.
template <class T>
std::int64_t rowProduct(const TensorRef& weights, std::int64_t row, std::span<T> values, std::int64_t zeroPoint,
                        const TensorRef* bias = nullptr) {
  const Byte* stored = rowOf<Byte>(weights, row).data();
  std::int64_t sum = bias ? bias->data<std::int32_t>()[row] : 0;
  for (std::size_t i = 0; i < values.size(); ++i) sum += stored[i] * (values[i] - zeroPoint);
  return sum;
}

/// Sums wrap at 32 bits, as LiteRT's do.
std::int64_t rescaled(std::int64_t sum, Multiplier factor) { return rescale(static_cast<std::int32_t>(sum), factor); }

template <class T>
void clip(std::span<T> values, float limit, float scale) {
  if (const std::optional<T> stored = storedLimit<T>(limit, scale)) {
    for (T& value : values) value = std::clamp<T>(value, -*stored, *stored);
  }
}

/// What the two integer forms of the full LSTM share. They differ in how they compute gates and outputs.
class IntegerLstm {
public:
  IntegerLstm(const OpCall& call, const Recurrence& pass)
      : call(call), pass(pass), cellExponent(cellExponentOf(pass)), gates_(4 * pass.cells() * sizeof(Short)) {
    for (const Gate& gate : pass.gates) {
      require(!gate.recurrentWeights || gate.recurrentWeights->rank() == 2, "integer weights cannot be a diagonal");
    }
  }
  virtual ~IntegerLstm() = default;

  void step(std::int64_t row, std::int64_t batch) {
    input = rowOf<Byte>(*pass.input, row);
    hidden = rowOf<Byte>(*pass.hidden, batch, pass.units());
    cell = rowOf<Short>(*pass.cell, batch, pass.cells());

    const std::span<Short> admit = pass.gates[kInputGate].inputWeights ? gate(kInputGate) : std::span<Short>();
    const std::span<Short> keep = gate(kForgetGate);
    const std::span<Short> update = gate(kCellGate);
    for (std::size_t i = 0; i < cell.size(); ++i) {
      const int admitted = (admit.empty() ? INT16_MAX - keep[i] : admit[i]) * update[i];
      cell[i] = saturated<Short>(roundingShift(keep[i] * cell[i], 15) + roundingShift(admitted, 30 + cellExponent));
    }
    clip(cell, call.attributes.real("cell_clip"), pass.cell->scale());
    updateHidden(gate(kOutputGate));
    if (pass.projection) clip(hidden, call.attributes.real("proj_clip"), call.output().scale());
  }

protected:
  virtual void computeGate(GateIndex index, std::span<Short> values) const = 0;
  /// May overwrite the output gate.
  virtual void updateHidden(std::span<Short> outputGate) const = 0;

  void project(std::span<Short> values, std::int64_t zeroPoint, Multiplier factor, bool wide) const {
    for (std::size_t i = 0; i < hidden.size(); ++i) {
      const std::int64_t sum = rowProduct(*pass.projection, i, values, zeroPoint, pass.projectionBias);
      hidden[i] = saturated<Byte>((wide ? rescaleWide(sum, factor) : rescaled(sum, factor)) + pass.hidden->zeroPoint());
    }
  }

  const OpCall& call;
  const Recurrence& pass;
  int cellExponent = 0;
  std::span<Byte> input, hidden;
  std::span<Short> cell;

private:
  std::span<Short> gate(GateIndex index) {
    const std::span<Short> values = gates_.as<Short>().subspan(index * cell.size(), cell.size());
    computeGate(index, values);
    return values;
  }

  Buffer gates_;
};

/// The form whose products are 16 bits wide. Its five intermediates are the gates and the state before projection.
class WideLstm final : public IntegerLstm {
public:
  using IntegerLstm::IntegerLstm;

private:
  void computeGate(GateIndex index, std::span<Short> values) const override {
    const Gate& gate = pass.gates[index];
    const float scale = gate.layerNorm ? call.intermediates[index].scale() : kGateScale;
    const Multiplier ofInput = multiplierOf(*gate.inputWeights, *pass.input, scale);
    const Multiplier ofHidden = multiplierOf(*gate.recurrentWeights, *pass.hidden, scale);
    const Multiplier ofCell =
        gate.peephole ? splitMultiplier(std::ldexp(gate.peephole->scale(), cellExponent) / scale) : Multiplier();
    const TensorRef* bias = gate.layerNorm ? nullptr : gate.bias;
    for (std::size_t i = 0; i < values.size(); ++i) {
      Short& value = values[i] = 0;
      const auto add = [&](std::int64_t sum, Multiplier factor) {
        value = saturated<Short>(value + rescaled(sum, factor));
      };
      add(rowProduct(*gate.inputWeights, i, input, pass.input->zeroPoint(), bias), ofInput);
      add(rowProduct(*gate.recurrentWeights, i, hidden, pass.hidden->zeroPoint()), ofHidden);
      if (gate.peephole) add(gate.peephole->data<Short>()[i] * cell[i], ofCell);
    }
    if (gate.layerNorm && !values.empty()) normalise(values, gate);
    for (Short& value : values) value = index == kCellGate ? shortTanh(value) : shortLogistic(value);
  }

  /// Works with 10 extra fraction bits.
  static void normalise(std::span<Short> values, const Gate& gate) {
    std::int64_t sum = 0;
    std::int64_t squares = 0;
    for (const Short value : values) {
      sum += value;
      squares += value * value;
    }
    const std::int64_t mean = sum * 1024 / std::ssize(values);
    const float scale = gate.layerNorm->scale();
    const Multiplier toGate = splitMultiplier(4096.0 * scale);
    std::int64_t variance = (squares * ((1 << 20) / std::ssize(values)) - mean * mean) / (1 << 20);
    if (variance < 1) variance = static_cast<std::int64_t>(std::clamp(10000 * scale, 1.0F, 0x1p30F));
    const Multiplier inverseDeviation = numeric::fixedInverseRoot(static_cast<std::int32_t>(variance));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::int64_t weighted =
          rescaled(1024 * values[i] - mean, inverseDeviation) * gate.layerNorm->data<Short>()[i] +
          gate.bias->data<std::int32_t>()[i];
      values[i] = saturated<Short>(rescaled(roundingShift(static_cast<std::int32_t>(weighted), 10), toGate));
    }
  }

  void updateHidden(std::span<Short> outputGate) const override {
    const TensorSpec& shown = call.intermediates[4];
    const Multiplier toShown = shownMultiplier(shown);
    // Before a projection LiteRT negates the zero point.
    const std::int64_t zeroPoint = pass.projection ? -std::int64_t{shown.zeroPoint()} : shown.zeroPoint();
    for (std::size_t i = 0; i < cell.size(); ++i) {
      outputGate[i] =
          saturated<Byte>(rescaled(outputGate[i] * shortTanh(cell[i], 15 + cellExponent), toShown) + zeroPoint);
    }
    if (pass.projection) {
      project(outputGate, zeroPoint, splitMultiplier(pass.projection->scale() * shown.scale() / pass.hidden->scale()),
              false);
    } else {
      std::ranges::copy(outputGate, hidden.begin());
    }
  }
};

/// The form whose products are 8 bits wide and whose other steps go through floats. Each gate has three intermediates:
/// its sum, the input's product and the hidden state's product.
class NarrowLstm final : public IntegerLstm {
public:
  using IntegerLstm::IntegerLstm;

private:
  static Short truncatedToQ0(float value) { return saturated<Short>(static_cast<std::int64_t>(value * 32768)); }

  void computeGate(GateIndex index, std::span<Short> values) const override {
    const Gate& gate = pass.gates[index];
    const std::span stages = std::span(call.intermediates).subspan(3 * index, 3);
    const auto add = [&](const TensorRef& weights, const TensorRef& tensor, std::span<Byte> row,
                         const TensorSpec& stage) {
      const Multiplier toStage = multiplierOf(weights, tensor, stage.scale());
      const Multiplier toSum = splitMultiplier(stage.scale() / stages[0].scale());
      const std::int64_t zero = static_cast<Byte>(stage.zeroPoint());
      for (std::size_t i = 0; i < values.size(); ++i) {
        const auto product = saturated<Byte>(rescaled(rowProduct(weights, i, row, tensor.zeroPoint()), toStage) + zero);
        values[i] = saturated<Short>(values[i] + rescaled(product - zero, toSum));
      }
    };
    std::ranges::fill(values, 0);
    add(*gate.inputWeights, *pass.input, input, stages[1]);
    // LiteRT takes the multiplier for the output gate's recurrent product from the wrong place, which makes it zero.
    if (index != kOutputGate) add(*gate.recurrentWeights, *pass.hidden, hidden, stages[2]);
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

  void updateHidden(std::span<Short> outputGate) const override {
    for (std::size_t i = 0; i < cell.size(); ++i) {
      outputGate[i] = roundingShift(outputGate[i] * truncatedToQ0(std::tanh(cell[i] * 0x1p-15F)), 15);
    }
    project(outputGate, 0, splitMultiplier(pass.projection->scale() * 0x1p-15F / pass.hidden->scale()), true);
  }
};

bool hasIntegerTypes(const OpCall& call) { return hasTypes(call, {Int8, Int8, Int16, Int32, Int16, Int16}); }

bool takesWideLstm(const OpCall& call) { return call.intermediates.size() == 5 && hasIntegerTypes(call); }

bool takesNarrowLstm(const OpCall& call) {
  if (call.intermediates.size() != 12 || !hasIntegerTypes(call)) return false;
  const Recurrence pass = shapes::recurrencesOf(call)[0];
  return !pass.gates[kInputGate].inputWeights && pass.gates[kOutputGate].layerNorm && pass.projection &&
         pass.cell->scale() == 0x1p-15F;
}

template <class Lstm>
void runLstm(const OpCall& call, RunContext& context) {
  const Recurrence pass = shapes::recurrencesOf(call)[0];
  Lstm lstm(call, pass);
  runPass(call, pass, context, [&](std::int64_t row, std::int64_t batch) { lstm.step(row, batch); });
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

/// LiteRT keeps the memory in int16, and TFLite Micro also in int8. Neither applies the activation.
template <class T>
void svdf(const OpCall& call, RunContext& context) {
  const TensorRef& input = call.input(0);
  const TensorRef& timeWeights = call.input(2);
  const TensorRef& state = call.input(4);
  const TensorRef& output = call.output();
  const Multiplier toState = splitMultiplier(input.scale() * call.input(1).scale() / state.scale());
  const Multiplier toOutput = splitMultiplier(state.scale() * timeWeights.scale() / output.scale());
  const std::int64_t stateZero = checkedZeroPoint(state);
  const std::int64_t memory = timeWeights.dim(1);
  const std::int64_t perUnit = memory * call.attributes.integer("rank");
  ageMemory(state);

  for (std::int64_t batch = 0; batch < output.dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    const std::span<T> remembered = rowOf<T>(state, batch, timeWeights.count());
    for (std::int64_t filter = 0; filter < timeWeights.dim(0); ++filter) {
      const std::int64_t sum = rowProduct(call.input(1), filter, rowOf<Byte>(input, batch), input.zeroPoint());
      remembered[(filter + 1) * memory - 1] = saturated<T>(rescaled(sum, toState) + stateZero);
    }
    for (std::int64_t unit = 0; unit < output.dim(1); ++unit) {
      std::int64_t sum = call.input(3) ? call.input(3).data<std::int32_t>()[unit] : 0;
      for (std::int64_t i = unit * perUnit; i < (unit + 1) * perUnit; ++i) {
        sum += timeWeights.data<T>()[i] * (remembered[i] - stateZero);
      }
      rowOf<Byte>(output, batch)[unit] = saturated<Byte>(rescaled(sum, toOutput) + output.zeroPoint());
    }
  }
}

}  // namespace

void addIntegerKernels(KernelTable& table) {
  table.add({OpKind::LSTM, OpKind::UnidirectionalSequenceLSTM}, takesWideLstm, runLstm<WideLstm>);
  table.add(OpKind::LSTM, takesNarrowLstm, runLstm<NarrowLstm>);
  table.add(OpKind::LSTM, takesQuantizedBasicLstm, quantizedBasicLstm);
  table.add(OpKind::SVDF, takesSvdf<Int16>, svdf<Short>);
  table.add(OpKind::SVDF, takesSvdf<Int8>, svdf<Byte>);
}

}  // namespace passlens::runtime::reference::recurrent
