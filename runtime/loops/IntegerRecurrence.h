// LSTM and SVDF on integers. Gates are int16 in Q3 before their activation and in Q0 after it.
#pragma once

#include "runtime/loops/Products.h"
#include "runtime/loops/Reciprocals.h"
#include "runtime/loops/Sequence.h"
#include "runtime/loops/ShortFixedPoint.h"

namespace passlens::loops {

/// The sum of weight * (value - zeroPoint) for one row of weights.
template <class T>
std::int64_t rowProduct(const std::int8_t* weights, Index row, const T* values, Index length, std::int32_t zeroPoint) {
  return IntegerProducts<std::int64_t>{zeroPoint, 0, nullptr, 0, false, {}}.dot(values, weights, row * length, length);
}

/// Sums wrap at 32 bits, as LiteRT's do.
inline std::int64_t rescaled(std::int64_t sum, Multiplier factor) {
  return rescale(static_cast<std::int32_t>(sum), factor);
}

/// A limit of 0 is none.
template <class T>
T clipped(T value, T limit) {
  return limit > 0 ? std::clamp<T>(value, static_cast<T>(-limit), limit) : value;
}

/// Null for what is left out.
struct IntegerGate {
  const std::int8_t *inputWeights, *recurrentWeights;
  const Short *peephole, *layerNorm;
  const std::int32_t* bias;
  Multiplier ofInput, ofHidden, ofCell, ofNorm;
  std::int32_t leastVariance;

  /// Works with 10 extra fraction bits.
  void normalise(Short* values, Index count) const {
    std::int64_t sum = 0;
    std::int64_t squares = 0;
    for (Index i = 0; i < count; ++i) {
      sum += values[i];
      squares += values[i] * values[i];
    }
    const std::int64_t mean = sum * 1024 / count;
    const std::int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    const Multiplier inverseDeviation =
        fixedInverseRoot(variance < 1 ? leastVariance : static_cast<std::int32_t>(variance));
    for (Index i = 0; i < count; ++i) {
      const std::int64_t weighted = rescaled(1024 * values[i] - mean, inverseDeviation) * layerNorm[i] + bias[i];
      values[i] = saturated<Short>(rescaled(roundingShift(static_cast<std::int32_t>(weighted), 10), ofNorm));
    }
  }
};

/// The form whose products are 16 bits wide.
struct IntegerLstm {
  Index inputs, cells, units;
  IntegerGate gates[4];
  const std::int8_t* projection;
  const std::int32_t* projectionBias;
  Multiplier toShown, toHidden;  ///< For the state before and after the projection.
  std::int32_t inputZeroPoint, hiddenZeroPoint, shownZeroPoint;
  int cellExponent;
  Short cellLimit;
  std::int8_t projectionLimit;

  void computeGate(GateIndex index, const std::int8_t* input, const std::int8_t* hidden, const Short* cell,
                   Short* values) const {
    const IntegerGate& gate = gates[index];
    for (Index i = 0; i < cells; ++i) {
      Short value = 0;
      const auto add = [&](std::int64_t sum, Multiplier factor) {
        value = saturated<Short>(value + rescaled(sum, factor));
      };
      add(rowProduct(gate.inputWeights, i, input, inputs, inputZeroPoint) +
              (gate.bias && !gate.layerNorm ? gate.bias[i] : 0),
          gate.ofInput);
      add(rowProduct(gate.recurrentWeights, i, hidden, units, hiddenZeroPoint), gate.ofHidden);
      if (gate.peephole) add(gate.peephole[i] * cell[i], gate.ofCell);
      values[i] = value;
    }
    if (gate.layerNorm && cells > 0) gate.normalise(values, cells);
    for (Index i = 0; i < cells; ++i) values[i] = index == kCellGate ? shortTanh(values[i]) : shortLogistic(values[i]);
  }

  /// From the first three gates, which lie one after another.
  void updateCell(const Short* values, Short* cell) const {
    for (Index i = 0; i < cells; ++i) {
      const Short keep = values[kForgetGate * cells + i];
      const int admitted =
          (gates[kInputGate].inputWeights ? values[i] : INT16_MAX - keep) * values[kCellGate * cells + i];
      cell[i] = clipped(
          saturated<Short>(roundingShift(keep * cell[i], 15) + roundingShift(admitted, 30 + cellExponent)), cellLimit);
    }
  }

  void project(const Short* shown, bool isWide, std::int8_t* hidden) const {
    for (Index i = 0; i < units; ++i) {
      const std::int64_t sum =
          rowProduct(projection, i, shown, cells, shownZeroPoint) + (projectionBias ? projectionBias[i] : 0);
      const std::int64_t steps = isWide ? rescaleWide(sum, toHidden) : rescaled(sum, toHidden);
      hidden[i] = clipped(saturated<std::int8_t>(steps + hiddenZeroPoint), projectionLimit);
    }
  }

  void step(const std::int8_t* input, std::int8_t* hidden, Short* cell, Short* values) const {
    for (const GateIndex index : {kInputGate, kForgetGate, kCellGate}) {
      if (gates[index].inputWeights) computeGate(index, input, hidden, cell, values + index * cells);
    }
    updateCell(values, cell);
    computeGate(kOutputGate, input, hidden, cell, values);
    for (Index i = 0; i < cells; ++i) {
      values[i] =
          saturated<std::int8_t>(rescaled(values[i] * shortTanh(cell[i], 15 + cellExponent), toShown) + shownZeroPoint);
      if (!projection) hidden[i] = static_cast<std::int8_t>(values[i]);
    }
    if (projection) project(values, false, hidden);
  }
};

struct IntegerSvdf {
  Index inputs, filters, memory, units;
  Multiplier toState, toOutput;
  std::int32_t inputZeroPoint, stateZeroPoint, outputZeroPoint;

  /// For one entry of the batch, whose memory has been aged. LiteRT keeps it in int16, and TFLite Micro also in int8.
  /// Neither applies the activation.
  template <class T>
  void step(const std::int8_t* input, const std::int8_t* featureWeights, const T* timeWeights, const std::int32_t* bias,
            T* state, std::int8_t* output) const {
    for (Index filter = 0; filter < filters; ++filter) {
      const std::int64_t sum = rowProduct(featureWeights, filter, input, inputs, inputZeroPoint);
      state[(filter + 1) * memory - 1] = saturated<T>(rescaled(sum, toState) + stateZeroPoint);
    }
    for (Index unit = 0; unit < units; ++unit) {
      const Index length = filters / units * memory;
      std::int64_t sum = bias ? bias[unit] : 0;
      if constexpr (sizeof(T) == 1) {
        sum += rowProduct(timeWeights, unit, state + unit * length, length, stateZeroPoint);
      } else {
        for (Index i = unit * length; i < (unit + 1) * length; ++i)
          sum += std::int64_t{timeWeights[i]} * (state[i] - stateZeroPoint);
      }
      output[unit] = saturated<std::int8_t>(rescaled(sum, toOutput) + outputZeroPoint);
    }
  }
};

}  // namespace passlens::loops
