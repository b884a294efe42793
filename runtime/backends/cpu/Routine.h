// A routine is a tuned kernel as a closure: whatever can be chosen, packed or tabulated ahead of a run is captured.
#pragma once

#include <array>
#include <functional>
#include <stop_token>

#include "core/ops/OpCall.h"
#include "runtime/backends/cpu/ThreadPool.h"
#include "runtime/backends/cpu/WeightStore.h"
#include "runtime/backends/cpu/simd/Microkernels.h"

namespace passlens::runtime::cpu {

/// From this many bytes on, weights are so large that a second copy of them may not fit in memory.
constexpr std::int64_t kHugeWeightBytes = 256 << 20;

struct Machine {
  const Microkernels& simd;
  ThreadPool& pool;
  WeightStore& weights;
  /// The routine will never run: the question is only whether there is one. So no weights are packed for it.
  bool isTrial = false;
  /// The routine will run only once, and not in a fused group. Packed weights are then not worth keeping.
  bool runsOnce = false;

  /// Room for packed weights. None in a trial.
  std::shared_ptr<std::byte> takeWeights(std::size_t bytes) const { return isTrial ? nullptr : weights.take(bytes); }
};

/// What a trial's Machine refers to.
class Trial {
public:
  explicit Trial(const Microkernels& simd) : simd_(simd) {}
  Machine machine() { return {simd_, alone_, unused_, true}; }

private:
  const Microkernels& simd_;
  ThreadPool alone_{1};
  WeightStore unused_;
};

/// Work that grows faster than its tensors asks this now and then. Helper threads cannot throw, so it just leaves the
/// rest undone, and its kernel throws afterwards.
struct Stop {
  const std::stop_token* token = nullptr;

  bool requested() const { return token && token->stop_requested(); }
};

/// Where the tensors of one run lie.
struct Memory {
  std::span<std::byte* const> inputs;  ///< By slot, and null for one that is left out.
  std::byte* output;
  std::byte* scratch;
  Stop stop;

  template <class T = std::byte>
  const T* input(std::size_t slot = 0) const {
    return slot < inputs.size() ? reinterpret_cast<const T*>(inputs[slot]) : nullptr;
  }
  std::byte* variable(std::size_t slot) const { return inputs[slot]; }
  float* floatOutput() const { return reinterpret_cast<float*>(output); }
};

/// Some of the equal, consecutive rows that a result is cut into.
struct RowRange {
  std::int64_t first = 0, end = 0;
  bool continues = false;  ///< The last range ended at `first`, and the scratch memory is as that call left it.
};

/// A routine's work in pieces, which a fused group interleaves with those of its neighbours.
struct RowWork {
  std::int64_t rows = 0;
  std::int64_t multiple = 1;  ///< It is quickest on so many rows at a time.
  double cycles = 0;          ///< Of all rows.
  /// On the calling thread. Of an input, it needs only what its Reach says.
  std::function<void(const Memory&, RowRange)> run;
  std::size_t scratchBytes = 0;
  bool streamsWeights = false;  ///< Each call reads them from afar, so it should get kLeastStreamedRows or more.
};

/// Fewer weights than this stay in the first level of cache.
constexpr std::int64_t kLeastStreamedWeightBytes = 32 << 10;
/// The products of so many rows of bytes take longer than it does to fetch their weights.
constexpr std::int64_t kLeastStreamedRows = 48;

struct Routine {
  std::string description;
  std::function<void(const Memory&)> run;
  std::size_t scratchBytes = 0;
  std::optional<RowWork> byRows;
};

/// The routine that shares compute(Memory, RowRange) among the threads.
template <class Compute>
Routine rowRoutine(std::string description, Machine machine, std::int64_t rows, double cyclesPerRow, Compute compute) {
  const auto run = [=](const Memory& memory) {
    machine.pool.forRanges(rows, cyclesPerRow,
                           [&](std::int64_t first, std::int64_t end) { compute(memory, RowRange{first, end}); });
  };
  return {std::move(description), run, 0, RowWork{rows, 1, static_cast<double>(rows) * cyclesPerRow, compute}};
}

/// A float Conv2D or FullyConnected may have one more input, of its result's size, which it adds before the activation.
constexpr std::size_t kAddendSlot = 3;

/// Nothing leaves the call to the reference kernel. The call is one that the reference back end accepts, and its
/// tensors are dense and not empty.
using Tuner = std::optional<Routine>(const OpCall& call, Machine machine);

// Products.cpp
Tuner tuneConvolution, tuneTransposedConvolution, tuneFullyConnected, tuneBatchMatMul;
// Blockwise.cpp
Tuner tuneBlockwise;
// Embedding.cpp
Tuner tuneEmbedding;
// Winograd.cpp
Tuner tuneWinograd;
// Lstm.cpp
Tuner tuneLstm;
// Windows.cpp
Tuner tuneDepthwise, tunePool;
// Elementwise.cpp
Tuner tuneUnary, tuneConversion, tuneBinary;
// Reductions.cpp
Tuner tuneReduction, tuneArgMax, tuneSoftmax;
// Movement.cpp
Tuner tuneReshape, tuneView, tuneConcatenation, tunePad;
// UpdateSlice.cpp
Tuner tuneUpdateSlice;
// Resize.cpp
Tuner tuneResize;

/// For a hybrid operator that quantises each image asymmetrically, by way of the tuner of its float form.
std::optional<Routine> tuneAsFloats(const OpCall& call, Machine machine, std::size_t inputSlot, Tuner& tune);

/// The table for second(first(x), x), where `second` reads the result of `first` in `slot`. It takes the inputs of
/// `first`. Nothing unless all tensors are integers of one size and count.
std::optional<Routine> tuneAsOneTable(const OpCall& first, const OpCall& second, std::size_t slot, Machine machine);

/// What a binary operator does to floats.
std::function<void(const BinaryBlock&)> floatArithmetic(const OpCall& call, const Microkernels& simd);

inline std::byte* addressOf(const TensorRef& tensor) { return tensor ? tensor.bytes.data() : nullptr; }

/// Whether each of these operands is constant or left out.
inline bool areConstant(const OpCall& call, std::initializer_list<std::size_t> slots) {
  return std::ranges::all_of(slots, [&](std::size_t slot) { return !call.input(slot) || call.input(slot).constant; });
}

/// Calls use(Memory) ahead of any run, when only the constants are there.
template <class Use>
void withConstants(const OpCall& call, const Use& use) {
  std::vector<std::byte*> inputs(call.inputs.size());
  std::ranges::transform(call.inputs, inputs.begin(), addressOf);
  use(Memory{inputs, nullptr, nullptr});
}

constexpr std::int64_t divideUp(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }

/// Room for a part of the scratch memory, with the slack that a vector load needs, such that the next is aligned.
constexpr std::int64_t scratchPart(std::int64_t bytes) {
  return static_cast<std::int64_t>(alignUp(bytes + Buffer::kSlack, Buffer::kAlignment));
}

}  // namespace passlens::runtime::cpu
