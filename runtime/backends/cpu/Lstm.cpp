// The LSTM that Keras exports: four gates, and no peepholes, layer norms or projection.
//
// One product takes all steps of the input to all gates, and each step adds one more for the hidden state.

#include <cstring>

#include "runtime/backends/cpu/Convolver.h"
#include "runtime/backends/reference/recurrent/LstmParameters.h"
#include "runtime/backends/reference/recurrent/Sequence.h"
#include "runtime/loops/ShortFixedPoint.h"

namespace passlens::runtime::cpu {
namespace {

using namespace reference::recurrent;
using loops::saturated;
using loops::Short;
using loops::shortLogistic;
using loops::shortTanh;

/// The order of the gates in a row of sums, in which those that end in a logistic function are neighbours.
constexpr std::array kGateOrder{kInputGate, kForgetGate, kOutputGate, kCellGate};

/// The sums of one step for one batch entry, and its states.
struct CellStep {
  std::byte* fromInput;
  const std::byte* fromHidden;
  std::byte* cell;
  std::byte* hidden;
};

std::int64_t sumsPerRow(const Recurrence& pass) {
  return static_cast<std::int64_t>(alignUp(4 * pass.cells(), kMostLanes));
}

/// Some rows of an operand times the stacked weights of all gates.
class GateProduct {
public:
  GateProduct(Machine machine, const Recurrence& pass, bool recurrent)
      : convolver_(machine,
                   ConvolutionShape::matrixProduct(pass.batches() * (recurrent ? 1 : pass.steps()),
                                                   recurrent ? pass.cells() : pass.input->dim(-1), sumsPerRow(pass)),
                   numericsOf(recurrent ? *pass.hidden : *pass.input), machine.pool.size()),
        packed_(machine.takeWeights(convolver_.packedBytes())) {
    if (machine.isTrial) return;
    const std::int64_t depth = recurrent ? pass.cells() : pass.input->dim(-1);
    const Buffer weights(sumsPerRow(pass) * depth * bytesOf(pass.input->type));
    const Buffer bias(4 * sumsPerRow(pass));
    for (std::size_t place = 0; place < kGateOrder.size(); ++place) {
      const Gate& gate = pass.gates[kGateOrder[place]];
      const auto stack = [&](const TensorRef& part, const Buffer& whole) {
        std::ranges::copy(part.bytes, whole.data() + place * part.bytes.size());
      };
      stack(recurrent ? *gate.recurrentWeights : *gate.inputWeights, weights);
      if (!recurrent) stack(*gate.bias, bias);
    }
    convolver_.pack({.data = weights.data(), .channelStride = depth, .bias = bias.data()}, packed_.get(),
                    Buffer(scratchBytes()).data());
  }

  std::int64_t scratchBytes() const { return convolver_.scratchBytes(); }
  void operator()(const Memory& memory, const std::byte* rows, std::byte* sums) const {
    convolver_.run({rows, packed_.get(), sums, memory.scratch, memory.stop});
  }

private:
  static ProductNumerics numericsOf(const TensorSpec& operand) {
    if (isFloat32(operand)) return {.bounds = kUnbounded};
    return {.kind = ProductNumerics::Kind::Sums, .input = codingOf(operand), .weights = {128, 128}};
  }

  Convolver convolver_;
  std::shared_ptr<std::byte> packed_;
};

std::function<void(const CellStep&)> floatCell(const OpCall& call, const Recurrence& pass, const Microkernels& simd) {
  const float clip = call.attributes.real("cell_clip");

  return [&simd, cells = pass.cells(), clipped = clip > 0 ? Bounds{-clip, clip} : kUnbounded](const CellStep& step) {
    const auto combine = [&](BinaryOp op, const std::byte* a, const std::byte* b, std::byte* result, std::int64_t count,
                             Bounds bounds) { simd.binary(op, {{a}, {b}, 1, count, result}, bounds); };
    const auto map = [&](UnaryOp op, const std::byte* values, std::byte* result, std::int64_t count) {
      simd.unary({op}, reinterpret_cast<const float*>(values), count, reinterpret_cast<float*>(result));
    };
    std::byte* admit = step.fromInput;
    std::byte* keep = admit + 4 * cells;
    std::byte* show = keep + 4 * cells;
    std::byte* update = show + 4 * cells;
    combine(BinaryOp::Add, admit, step.fromHidden, admit, 4 * cells, kUnbounded);
    map(UnaryOp::Logistic, admit, admit, 3 * cells);
    map(UnaryOp::Tanh, update, update, cells);
    combine(BinaryOp::Mul, admit, update, admit, cells, kUnbounded);
    combine(BinaryOp::Mul, keep, step.cell, keep, cells, kUnbounded);
    combine(BinaryOp::Add, admit, keep, step.cell, cells, clipped);
    map(UnaryOp::Tanh, step.cell, update, cells);
    combine(BinaryOp::Mul, show, update, step.hidden, cells, kUnbounded);
  };
}

/// Remembers a costly function of 16 bits. Filling the whole table would take longer than most runs do.
class Memo {
public:
  explicit Memo(std::function<Short(Short)> function) : function_(std::move(function)) {}

  int operator()(Short x) const {
    Short& known = table_.as<Short>()[static_cast<std::uint16_t>(x)];
    if (known == 0) [[unlikely]]
      known = function_(x);
    return known;
  }

private:
  std::function<Short(Short)> function_;
  Buffer table_{sizeof(Short) << 16};
};

std::function<void(const CellStep&)> integerCell(const OpCall& call, const Recurrence& pass) {
  const int exponent = cellExponentOf(pass);
  std::array<std::array<Multiplier, 2>, 4> factors;
  for (std::size_t place = 0; place < factors.size(); ++place) {
    const Gate& gate = pass.gates[kGateOrder[place]];
    factors[place] = {multiplierOf(*gate.inputWeights, *pass.input, kGateScale),
                      multiplierOf(*gate.recurrentWeights, *pass.hidden, kGateScale)};
  }
  const std::optional<int> clip = storedLimit<Short>(call.attributes.real("cell_clip"), pass.cell->scale());
  const int limit = clip.value_or(INT32_MAX);
  const Multiplier toShown = shownMultiplier(call.intermediates[4]);
  const Memo logistic(shortLogistic);
  const Memo gateTanh([](Short x) { return shortTanh(x); });
  const Memo cellTanh([=](Short x) { return shortTanh(x, 15 + exponent); });

  return [=, cells = pass.cells(), zeroPoint = std::int64_t{call.intermediates[4].zeroPoint()}](const CellStep& step) {
    auto* gates = reinterpret_cast<std::int32_t*>(step.fromInput);
    const auto* recurrent = reinterpret_cast<const std::int32_t*>(step.fromHidden);
    for (int place = 0; place < 4; ++place) {
      const auto [ofInput, ofHidden] = factors[place];
      const Memo& activation = kGateOrder[place] == kCellGate ? gateTanh : logistic;
      for (std::int64_t i = place * cells; i < (place + 1) * cells; ++i) {
        gates[i] = activation(saturated<Short>(saturated<Short>(rescale(gates[i], ofInput)) +
                                               std::int64_t{rescale(recurrent[i], ofHidden)}));
      }
    }
    for (std::int64_t i = 0; i < cells; ++i) {
      Short& cell = reinterpret_cast<Short*>(step.cell)[i];
      const int next =
          roundingShift(gates[cells + i] * cell, 15) + roundingShift(gates[i] * gates[3 * cells + i], 30 + exponent);
      cell = saturated<Short>(std::clamp(next, -limit, limit));
      step.hidden[i] = static_cast<std::byte>(
          saturated<std::int8_t>(rescale(gates[2 * cells + i] * cellTanh(cell), toShown) + zeroPoint));
    }
  };
}

bool isPlain(const OpCall& call, const Recurrence& pass) {
  const auto isPlainGate = [&](const Gate& gate) {
    const auto isFixed = [&](const TensorRef* weights) {
      return weights && weights->constant && weights->rank() == 2 && weights->type == pass.input->type;
    };
    return isFixed(gate.inputWeights) && isFixed(gate.recurrentWeights) && gate.bias && gate.bias->constant &&
           !gate.peephole && !gate.layerNorm;
  };
  return std::ranges::all_of(pass.gates, isPlainGate) && !pass.projection && !pass.hidden->constant &&
         !pass.cell->constant &&
         (isFloat32(*pass.input) ? call.attributes.text("fused_activation_function") == "TANH"
                                 : call.intermediates.size() == 5);
}

}  // namespace

std::optional<Routine> tuneLstm(const OpCall& call, Machine machine) {
  const Recurrence pass = shapes::recurrencesOf(call).front();
  if (!isPlain(call, pass)) return std::nullopt;
  const GateProduct ofInput(machine, pass, false);
  const GateProduct ofHidden(machine, pass, true);
  const auto updateCell = isFloat32(*pass.input) ? floatCell(call, pass, machine.simd) : integerCell(call, pass);

  const std::int64_t steps = pass.steps();
  const std::int64_t batches = pass.batches();
  const std::int64_t sumBytes = 4 * sumsPerRow(pass);
  const std::size_t hiddenBytes = pass.cells() * bytesOf(pass.hidden->type);
  const std::size_t cellBytes = pass.cells() * bytesOf(pass.cell->type);
  const std::int64_t inputSumsAt = std::max(ofInput.scratchBytes(), ofHidden.scratchBytes());
  const std::int64_t hiddenSumsAt = inputSumsAt + scratchPart(steps * batches * sumBytes);
  const auto run = [=, timeMajor = pass.timeMajor, hiddenSlot = pass.hidden - call.inputs.data(),
                    cellSlot = pass.cell - call.inputs.data()](const Memory& memory) {
    std::byte* hidden = memory.variable(hiddenSlot);
    ofInput(memory, memory.input(), memory.scratch + inputSumsAt);
    for (std::int64_t time = 0; time < steps && !memory.stop.requested(); ++time) {
      ofHidden(memory, hidden, memory.scratch + hiddenSumsAt);
      for (std::int64_t batch = 0; batch < batches; ++batch) {
        const std::int64_t row = timeMajor ? time * batches + batch : batch * steps + time;
        const CellStep step{memory.scratch + inputSumsAt + row * sumBytes,
                            memory.scratch + hiddenSumsAt + batch * sumBytes,
                            memory.variable(cellSlot) + batch * cellBytes, hidden + batch * hiddenBytes};
        updateCell(step);
        std::memcpy(memory.output + row * hiddenBytes, step.hidden, hiddenBytes);
      }
    }
  };
  return Routine{"stacked gates", run, static_cast<std::size_t>(hiddenSumsAt + scratchPart(batches * sumBytes))};
}

}  // namespace passlens::runtime::cpu
