// Recurrent operators with float activations. With 8-bit weights they are hybrid: each vector is quantised on its way
// into a matrix product.
#include <array>
#include <cmath>
#include <numeric>

#include "core/support/Error.h"
#include "runtime/backends/reference/recurrent/RecurrentKernels.h"
#include "runtime/backends/reference/recurrent/Sequence.h"
#include "runtime/quantization/DynamicRange.h"

namespace passlens::runtime::reference::recurrent {
namespace {

using Vector = std::span<float>;
using Function = float (*)(float);
constexpr ElementType kFloat = ElementType::Float32;

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

Function activationOf(const OpCall& call) {
  const std::string_view name = call.attributes.text("fused_activation_function");
  if (name == "RELU") return [](float x) { return std::max(x, 0.0F); };
  if (name == "RELU6") return [](float x) { return std::clamp(x, 0.0F, 6.0F); };
  if (name == "RELU_N1_TO_1") return [](float x) { return std::clamp(x, -1.0F, 1.0F); };
  if (name == "TANH") return [](float x) { return std::tanh(x); };
  if (name == "SIGN_BIT") return [](float x) { return std::signbit(x) ? 1.0F : 0.0F; };
  return [](float x) { return x; };
}

/// Several partial sums let the compiler use vector instructions.
float dot(const float* a, const float* b, std::size_t length) {
  std::array<float, 8> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= length; i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + i, a + length, b + i, std::reduce(sums.begin(), sums.end()));
}

/// Old converters stored symmetric int8 weights as uint8, so both are read as int8.
float weightAt(const TensorRef& weights, std::int64_t index) {
  return weights.type == kFloat ? weights.data<float>()[index] : weights.data<std::int8_t>()[index] * weights.scale();
}

void setToBias(Vector sums, const TensorRef* bias) {
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = bias && *bias ? bias->data<float>()[i] : 0;
}

void clip(Vector values, float limit) {
  if (!(limit > 0)) return;
  for (float& value : values) value = std::clamp(value, -limit, limit);
}

/// sums += weights * values, where weights of rank 1 are a diagonal.
class Products {
public:
  explicit Products(const OpCall& call) : asymmetric_(call.attributes.flag("asymmetric_quantize_inputs")) {}

  void add(const TensorRef& weights, Vector values, Vector sums) {
    if (weights.rank() != 2) return addDiagonal(weights, values, sums);
    if (weights.type != kFloat) return addHybrid(weights, values, sums);
    for (std::size_t row = 0; row < sums.size(); ++row) {
      sums[row] += dot(rowOf<float>(weights, row).data(), values.data(), values.size());
    }
  }

  static void addDiagonal(const TensorRef& weights, Vector values, Vector sums) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weightAt(weights, i) * values[i];
  }

private:
  void addHybrid(const TensorRef& weights, Vector values, Vector sums) {
    quantized_.resize(values.size());
    const auto [scale, zeroPoint] = quantizeDynamically(values, asymmetric_, quantized_.data());
    for (std::size_t row = 0; row < sums.size(); ++row) {
      const std::span<const std::int8_t> stored = rowOf<std::int8_t>(weights, row);
      std::int64_t sum = 0;
      for (std::size_t i = 0; i < stored.size(); ++i) sum += stored[i] * (quantized_[i] - zeroPoint);
      sums[row] += static_cast<float>(sum) * (scale * weights.scale(row));
    }
  }

  bool asymmetric_;
  std::vector<std::int8_t> quantized_;
};

void normalise(Vector values, const Gate& gate) {
  const float mean = std::accumulate(values.begin(), values.end(), 0.0F) / values.size();
  float squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const float factor = 1 / std::sqrt(squares / values.size() + 1e-8F);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = (values[i] - mean) * factor * gate.layerNorm->data<float>()[i] + gate.bias->data<float>()[i];
  }
}

class FloatStep {
public:
  FloatStep(const OpCall& call, const Recurrence& pass)
      : pass_(&pass),
        products_(call),
        activation_(activationOf(call)),
        cellClip_(call.attributes.real("cell_clip")),
        projectionClip_(call.attributes.real("proj_clip")),
        gates_(pass.gates.size() * pass.cells() * sizeof(float)) {}

  void operator()(std::int64_t row, std::int64_t batch) {
    row_ = row;
    hidden_ = rowOf<float>(*pass_->hidden, batch, pass_->units());
    if (!pass_->cell) {
      std::ranges::copy(gate(0, activation_), hidden_.begin());
      return;
    }
    cell_ = rowOf<float>(*pass_->cell, batch, pass_->cells());
    updateCell();
    updateHidden();
  }

private:
  Vector gate(std::size_t index, Function activation) {
    const Gate& weights = pass_->gates[index];
    const Vector sums = gates_.as<float>().subspan(index * pass_->cells(), pass_->cells());
    setToBias(sums, weights.layerNorm ? nullptr : weights.bias);
    products_.add(*weights.inputWeights, rowOf<float>(*pass_->input, row_), sums);
    if (pass_->aux) products_.add(*weights.auxWeights, rowOf<float>(*pass_->aux, row_), sums);
    products_.add(*weights.recurrentWeights, hidden_, sums);
    if (weights.peephole) Products::addDiagonal(*weights.peephole, cell_, sums);
    if (weights.layerNorm) normalise(sums, weights);
    std::ranges::transform(sums, sums.begin(), activation);
    return sums;
  }

  void updateCell() {
    const Vector admit = pass_->gates[kInputGate].inputWeights ? gate(kInputGate, logistic) : Vector();
    const Vector keep = gate(kForgetGate, logistic);
    const Vector update = gate(kCellGate, activation_);
    for (std::size_t i = 0; i < cell_.size(); ++i) {
      cell_[i] = keep[i] * cell_[i] + (admit.empty() ? 1 - keep[i] : admit[i]) * update[i];
    }
    clip(cell_, cellClip_);
  }

  void updateHidden() {
    const Vector shown = gate(kOutputGate, logistic);
    for (std::size_t i = 0; i < cell_.size(); ++i) shown[i] *= activation_(cell_[i]);
    if (!pass_->projection) {
      std::ranges::copy(shown, hidden_.begin());
      return;
    }
    setToBias(hidden_, pass_->projectionBias);
    products_.add(*pass_->projection, shown, hidden_);
    clip(hidden_, projectionClip_);
  }

  const Recurrence* pass_;
  Products products_;
  Function activation_;
  float cellClip_, projectionClip_;
  Buffer gates_;
  std::int64_t row_ = 0;
  Vector hidden_, cell_;
};

bool isWeightType(ElementType type) {
  return type == kFloat || type == ElementType::Int8 || type == ElementType::UInt8;
}

bool takesSequence(const OpCall& call) {
  // Slot 2 holds a matrix of weights in every one of these operators.
  const ElementType weights = call.input(2).type;
  return isWeightType(weights) && hasTypes(call, {kFloat, weights, weights, kFloat, kFloat, kFloat});
}

void runSequence(const OpCall& call, RunContext& context) {
  for (const Recurrence& pass : shapes::recurrencesOf(call)) runPass(call, pass, context, FloatStep(call, pass));
}

bool takesBasicLstm(const OpCall& call) {
  return shapes::isBasicLstm(call) && haveTypes(call.inputs, {kFloat, kFloat, kFloat, kFloat, kFloat}) &&
         haveTypes(call.outputs, {kFloat, kFloat, kFloat, kFloat});
}

void basicLstm(const OpCall& call, RunContext& context) {
  Products products(call);
  const std::int64_t units = call.output().dim(1);
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    const Vector joined = joinedRow<float>(call, batch);
    const Vector sums = rowOf<float>(call.output(3), batch);
    setToBias(sums, &call.input(3));
    products.add(call.input(2), joined, sums);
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
  const TensorRef& timeWeights = call.input(2);
  const std::int64_t memory = timeWeights.dim(1);
  const std::int64_t perUnit = memory * call.attributes.integer("rank");
  const Function activation = activationOf(call);
  Products products(call);
  ageMemory(call.input(4));
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    throwIfStopped(context.stopToken());
    const Vector state = rowOf<float>(call.input(4), batch, timeWeights.count());
    std::vector<float> features(timeWeights.dim(0));
    products.add(call.input(1), rowOf<float>(call.input(0), batch), features);
    for (std::size_t filter = 0; filter < features.size(); ++filter)
      state[(filter + 1) * memory - 1] = features[filter];

    const Vector output = rowOf<float>(call.output(), batch);
    setToBias(output, &call.input(3));
    for (std::size_t i = 0; i < state.size(); ++i) output[i / perUnit] += weightAt(timeWeights, i) * state[i];
    std::ranges::transform(output, output.begin(), activation);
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
  Products products(call);
  std::vector<float> states(call.input(5).data<float>(), call.input(5).data<float>() + batches * units);
  std::vector<float> past(3 * units);
  std::vector<float> present(3 * units);
  const bool everyStep = call.attributes.flag("return_sequences");
  for (std::int64_t row = 0; row < call.input(0).dim(0) * batches; ++row) {
    throwIfStopped(context.stopToken());
    const Vector hidden = Vector(states).subspan(row % batches * units, units);
    setToBias(past, &call.input(2));
    products.add(call.input(1), hidden, past);
    setToBias(present, &call.input(4));
    products.add(call.input(3), rowOf<float>(call.input(0), row), present);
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
