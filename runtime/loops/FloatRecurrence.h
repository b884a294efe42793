// LSTM, RNN and SVDF with float activations. The reference back end also gives them matrices of integers.
#pragma once

#include "runtime/loops/Sequence.h"
#include "runtime/loops/Unary.h"

namespace passlens::loops {

enum class Squashing { None, ReLU, ReLU6, ReLUN1To1, Tanh, SignBit, Logistic };

inline float squashed(Squashing squashing, float x) {
  // clang-format off
  switch (squashing) {
    case Squashing::ReLU: return std::max(x, 0.0F);
    case Squashing::ReLU6: return std::clamp(x, 0.0F, 6.0F);
    case Squashing::ReLUN1To1: return std::clamp(x, -1.0F, 1.0F);
    case Squashing::Tanh: return std::tanh(x);
    case Squashing::SignBit: return std::signbit(x) ? 1.0F : 0.0F;
    case Squashing::Logistic: return logistic(x);
    default: return x;
  }
  // clang-format on
}

struct FloatMatrix {
  const float* weights;  ///< Null if it is left out.
  bool isDiagonal;

  explicit operator bool() const { return weights != nullptr; }
  float operator[](Index at) const { return weights[at]; }

  /// sums += weights * values.
  void addProduct(const float* values, Index length, float* sums, Index rows) const {
    for (Index row = 0; row < rows; ++row)
      sums[row] += isDiagonal ? weights[row] * values[row] : dot(weights + row * length, values, length);
  }

  /// Several partial sums let the compiler use vector instructions.
  static float dot(const float* a, const float* b, Index length) {
    float lanes[8] = {};
    Index i = 0;
    for (; i + 8 <= length; i += 8) {
      for (int lane = 0; lane < 8; ++lane) lanes[lane] += a[i + lane] * b[i + lane];
    }
    float sum = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
    for (; i < length; ++i) sum += a[i] * b[i];
    return sum;
  }
};

inline void setToBias(const float* bias, Index count, float* sums) {
  for (Index i = 0; i < count; ++i) sums[i] = bias ? bias[i] : 0;
}

template <class Matrix>
struct FloatGate {
  Matrix input, aux, recurrent, peephole;
  const float *bias, *layerNorm;

  void normalise(float* values, Index count) const {
    float mean = 0;
    for (Index i = 0; i < count; ++i) mean += values[i];
    mean /= static_cast<float>(count);
    float squares = 0;
    for (Index i = 0; i < count; ++i) squares += (values[i] - mean) * (values[i] - mean);
    const float factor = 1 / std::sqrt(squares / static_cast<float>(count) + 1e-8F);
    for (Index i = 0; i < count; ++i) values[i] = (values[i] - mean) * factor * layerNorm[i] + bias[i];
  }
};

/// With only the first gate it is an RNN, which has no cell state.
template <class Matrix = FloatMatrix>
struct FloatLstm {
  Index inputs, auxInputs, cells, units;
  FloatGate<Matrix> gates[4];
  Matrix projection;
  const float* projectionBias;
  Squashing squashing;
  float cellLimit, projectionLimit;  ///< 0 is none.

  void step(const float* input, float* hidden, float* cell, float* values, const float* aux = nullptr) const {
    const auto gate = [&](GateIndex index, Squashing function) {
      const FloatGate<Matrix>& weights = gates[index];
      float* sums = values + index * cells;
      setToBias(weights.layerNorm ? nullptr : weights.bias, cells, sums);
      weights.input.addProduct(input, inputs, sums, cells);
      if (aux) weights.aux.addProduct(aux, auxInputs, sums, cells);
      weights.recurrent.addProduct(hidden, units, sums, cells);
      if (weights.peephole) weights.peephole.addProduct(cell, cells, sums, cells);
      if (weights.layerNorm) weights.normalise(sums, cells);
      for (Index i = 0; i < cells; ++i) sums[i] = squashed(function, sums[i]);
      return sums;
    };
    const auto clipped = [](float x, float limit) { return limit > 0 ? std::clamp(x, -limit, limit) : x; };
    if (!gates[kOutputGate].input) {
      std::copy_n(gate(kInputGate, squashing), units, hidden);
      return;
    }
    const float* admit = gates[kInputGate].input ? gate(kInputGate, Squashing::Logistic) : nullptr;
    const float* keep = gate(kForgetGate, Squashing::Logistic);
    const float* update = gate(kCellGate, squashing);
    for (Index i = 0; i < cells; ++i)
      cell[i] = clipped(keep[i] * cell[i] + (admit ? admit[i] : 1 - keep[i]) * update[i], cellLimit);

    float* shown = gate(kOutputGate, Squashing::Logistic);
    for (Index i = 0; i < cells; ++i) shown[i] *= squashed(squashing, cell[i]);
    if (!projection) {
      std::copy_n(shown, units, hidden);
      return;
    }
    setToBias(projectionBias, units, hidden);
    projection.addProduct(shown, cells, hidden, units);
    for (Index i = 0; i < units; ++i) hidden[i] = clipped(hidden[i], projectionLimit);
  }
};

struct FloatSvdf {
  Index inputs, filters, memory, units;
  Squashing squashing;

  /// For one entry of the batch, whose memory has been aged. `features` has room for a value for each filter.
  template <class Matrix>
  void step(const float* input, const Matrix& featureWeights, const Matrix& timeWeights, const float* bias,
            float* state, float* features, float* output) const {
    setToBias(nullptr, filters, features);
    featureWeights.addProduct(input, inputs, features, filters);
    for (Index filter = 0; filter < filters; ++filter) state[(filter + 1) * memory - 1] = features[filter];
    setToBias(bias, units, output);
    for (Index i = 0; i < filters * memory; ++i) output[i / (filters / units * memory)] += timeWeights[i] * state[i];
    for (Index unit = 0; unit < units; ++unit) output[unit] = squashed(squashing, output[unit]);
  }
};

}  // namespace passlens::loops
