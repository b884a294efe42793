#include "runtime/backends/cpu/MaskedAttention.h"

#include <utility>

#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "runtime/backends/cpu/Convolver.h"
#include "runtime/backends/cpu/LapTimer.h"
#include "runtime/backends/cpu/Strides.h"
#include "runtime/backends/cpu/Subnormals.h"

namespace passlens::runtime::cpu {
namespace {

/// Keys are left out so many at a time, which keeps each of the others in its lane of the softmax's sums.
constexpr std::int64_t kKeyMultiple = 64;
constexpr std::int64_t kQueriesAtOnce = 2 * kPixelMultiple;
/// A key with a mask of at most the first has no weight beside one with a mask of more than the second.
constexpr float kHidingMask = -1e30F;
constexpr float kShowingMask = -1e20F;

/// The slot of a binary call that does not read the call before it.
std::size_t outerSlotOf(const FusedCall& binary) { return binary.sources[0] ? 1 : 0; }
const TensorRef& outerOperandOf(const FusedCall& binary) { return binary.call.input(outerSlotOf(binary)); }

bool isMaskedAttention(std::span<const FusedCall> calls) {
  std::vector kinds{OpKind::BatchMatMul, OpKind::Add, OpKind::Softmax, OpKind::BatchMatMul};
  if (calls.size() > kinds.size()) kinds.insert(kinds.begin() + 1, OpKind::Mul);
  if (!std::ranges::equal(calls, kinds, {}, [](const FusedCall& each) { return each.call.kind; })) return false;

  const TensorRef& scores = calls[0].call.output();
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const auto& [call, sources] = calls[index];
    const auto inner = std::ranges::count_if(sources, [](const auto& source) { return source.has_value(); });
    const bool isChained = index == 0 ? inner == 0 : inner == 1 && std::ranges::count(sources, index - 1) == 1;
    if (!isChained || call.activation != Activation::None || !isFloat32(call.output()) ||
        !std::ranges::all_of(call.inputs, [](const TensorRef& input) { return isFloat32(input) && !input.sparsity; })) {
      return false;
    }
    if (call.kind == OpKind::BatchMatMul &&
        (call.attributes.flag("adj_x") || call.input(0).constant || call.input(1).constant || sources[1])) {
      return false;
    }
    const TensorRef& weighed = index + 1 < calls.size() ? call.output() : call.input(0);
    if (weighed.rank() < 2 || weighed.count() != scores.count() || weighed.dim(-1) != scores.dim(-1)) return false;
  }
  const OpCall& mixing = calls.back().call;
  const TensorRef& mask = outerOperandOf(calls[calls.size() - 3]);
  return scores.dim(-1) >= 2 * kKeyMultiple && !mask.constant && mask.rank() > 0 && mask.dim(-1) == scores.dim(-1) &&
         (kinds[1] != OpKind::Mul || outerOperandOf(calls[1]).count() == 1) &&
         calls[calls.size() - 2].call.attributes.real("beta") == 1 && mixing.output().dim(-2) == scores.dim(-2) &&
         mixing.output().count() / mixing.output().dim(-1) == scores.count() / scores.dim(-1);
}

/// One of the two products, for all its batches.
class AttentionProduct {
public:
  explicit AttentionProduct(const OpCall& call) : call_(call), numerics_(*productNumerics(call, {0, 1, 2}, columns())) {
    const auto batchesOf = [](const TensorRef& tensor) { return shapes::axesOf(tensor.shape, 0, tensor.rank() - 2); };
    const Shape batches = batchesOf(call.output());
    batchAxes_ = mergedAxes(batches, shapes::broadcastStrides(batchesOf(call.input(0)), batches),
                            shapes::broadcastStrides(batchesOf(call.input(1)), batches), 1);
  }

  std::int64_t depth() const { return call_.input(0).dim(-1); }
  std::int64_t columns() const { return call_.output().dim(-1); }
  std::byte* output() const { return addressOf(call_.output()); }

  /// For only the first of the right operand's rows and columns.
  Convolver convolverFor(Machine machine, std::int64_t rows, std::int64_t depth, std::int64_t columns) const {
    return {machine, ConvolutionShape::matrixProduct(rows, depth, columns), numerics_, 1};
  }

  const std::byte* matrixOf(std::size_t slot, std::int64_t batch) const {
    const TensorRef& operand = call_.input(slot);
    return addressOf(operand) + offsetsAt(batchAxes_, batch)[slot] * operand.dim(-2) * operand.dim(-1) * 4;
  }

  FilterView filterOf(std::int64_t batch) const {
    if (call_.attributes.flag("adj_y")) return {.data = matrixOf(1, batch), .channelStride = depth()};
    return {.data = matrixOf(1, batch), .channelStride = 1, .depthStride = columns()};
  }

private:
  OpCall call_;
  ProductNumerics numerics_;
  std::vector<Axis> batchAxes_;
};

class MaskedAttention final : public FusedKernel {
public:
  MaskedAttention(const std::vector<FusedCall>& calls, Machine machine, std::unique_ptr<FusedKernel> general)
      : machine_(machine),
        general_(std::move(general)),
        scoring_(calls.front().call),
        mixing_(calls.back().call),
        maskCall_(calls.size() - 3),
        scale_(maskCall_ > 1 ? addressOf(outerOperandOf(calls[1])) : nullptr),
        mask_(outerOperandOf(calls[maskCall_])),
        keys_(scoring_.columns()),
        queries_(calls.front().call.output().dim(-2)),
        batches_(calls.front().call.output().count() / (queries_ * keys_)),
        // With more, little is saved, and the general kernel shares the work better.
        mostKeys_(keys_ * 3 / 4 / kKeyMultiple * kKeyMultiple),
        plan_(planFor(mostKeys_)),
        threadBytes_(plan_->bytes) {
    const TensorRef& masked = calls[maskCall_].call.output();
    const Shape rows = shapes::axesOf(masked.shape, 0, masked.rank() - 1);
    const std::vector<std::int64_t> strides =
        shapes::broadcastStrides(shapes::axesOf(mask_.shape, 0, mask_.rank() - 1), rows);
    maskAxes_ = mergedAxes(rows, strides, strides, 4 * keys_);
    machine.pool.reserveScratch(threads(), threadBytes_);
  }

  std::size_t scratchBytes() const override { return std::max<std::size_t>(general_->scratchBytes(), threadBytes_); }
  const Kernel& kernelOf(std::size_t call) const override { return general_->kernelOf(call); }

  void run(std::byte* scratch, const std::stop_token& stop, std::span<double> weights) override {
    const std::int64_t keys = neededKeys();
    if (keys > mostKeys_) return general_->run(scratch, stop, weights);
    if (keys != plan_->keys) plan_.emplace(planFor(keys));
    std::ranges::fill(weights, 1e-12);
    machine_.pool.forEach(batches_, threads(), [&](std::int64_t batch, int thread) {
      runBatch(batch, machine_.pool.scratchOf(thread, scratch), {&stop}, thread == 0 ? weights : std::span<double>());
    });
    throwIfStopped(stop);
  }

private:
  /// For the first so many keys, with places in a thread's scratch memory.
  struct Plan {
    std::int64_t keys;
    Convolver scoring, mixing;
    std::int64_t keysAt = scratchPart(std::max(scoring.scratchBytes(), mixing.scratchBytes()));
    std::int64_t valuesAt = keysAt + scratchPart(scoring.packedBytes());
    std::int64_t scoresAt = valuesAt + scratchPart(mixing.packedBytes());
    std::int64_t spareAt = scoresAt + scratchPart(4 * kQueriesAtOnce * keys);
    std::int64_t bytes = spareAt + scratchPart(4 * kQueriesAtOnce * keys);
  };

  Plan planFor(std::int64_t keys) const {
    const std::int64_t rows = std::min(queries_, kQueriesAtOnce);
    return {keys, scoring_.convolverFor(machine_, rows, scoring_.depth(), keys),
            mixing_.convolverFor(machine_, rows, keys, mixing_.columns())};
  }

  int threads() const {
    const double cycles = (plan_->scoring.cycles() + plan_->mixing.cycles()) * divideUp(queries_, kQueriesAtOnce);
    return machine_.pool.threadsFor(cycles * batches_);
  }

  /// All of them if some query is shown none, since its softmax then weighs the hidden ones.
  std::int64_t neededKeys() const {
    std::int64_t needed = 0;
    for (std::int64_t row = 0; row < mask_.count() / keys_ && needed <= mostKeys_; ++row) {
      const float* mask = mask_.data<float>() + row * keys_;
      std::int64_t end = keys_;
      while (end > needed && mask[end - 1] <= kHidingMask) --end;
      needed = std::any_of(mask, mask + end, [](float value) { return value > kShowingMask; }) ? end : keys_;
    }
    return divideUp(needed, kKeyMultiple) * kKeyMultiple;
  }

  void runBatch(std::int64_t batch, std::byte* scratch, Stop stop, std::span<double> seconds) const {
    LapTimer timer(seconds);
    const Plan& plan = *plan_;
    const Microkernels& simd = machine_.simd;
    const Bounds bounds = boundsOf(Activation::None);
    const std::int64_t rowBytes = 4 * plan.keys;
    plan.scoring.pack(scoring_.filterOf(batch), scratch + plan.keysAt, scratch);
    timer.chargeTo(0);
    plan.mixing.pack(mixing_.filterOf(batch), scratch + plan.valuesAt, scratch);
    timer.chargeTo(maskCall_ + 2);

    for (std::int64_t first = 0; first < queries_ && !stop.requested(); first += kQueriesAtOnce) {
      const std::int64_t rows = std::min(kQueriesAtOnce, queries_ - first);
      const std::int64_t firstRow = batch * queries_ + first;
      std::byte* scores = scratch + plan.scoresAt;
      std::byte* spare = scratch + plan.spareAt;
      const std::byte* queries = scoring_.matrixOf(0, batch) + 4 * first * scoring_.depth();
      plan.scoring.runRows({queries, scratch + plan.keysAt, scores, scratch, stop}, {0, rows});
      timer.chargeTo(0);
      if (scale_) {
        simd.binary(BinaryOp::Mul, {{scores, rowBytes, false}, {scale_, 0, true}, rows, plan.keys, spare}, bounds);
        std::swap(scores, spare);
        timer.chargeTo(1);
      }
      for (std::int64_t row = 0; row < rows; ++row) {
        const FlushSubnormals flushing;
        const BinaryOperand mask{addressOf(mask_) + offsetsAt(maskAxes_, firstRow + row)[0], 0, false};
        simd.binary(BinaryOp::Add, {{scores + row * rowBytes, 0, false}, mask, 1, plan.keys, spare + row * rowBytes},
                    bounds);
      }
      timer.chargeTo(maskCall_);
      simd.softmax(reinterpret_cast<const float*>(spare), rows, plan.keys, plan.keys, 1,
                   reinterpret_cast<float*>(scores));
      timer.chargeTo(maskCall_ + 1);
      std::byte* results = mixing_.output() + 4 * firstRow * mixing_.columns();
      plan.mixing.runRows({scores, scratch + plan.valuesAt, results, scratch, stop}, {0, rows});
      timer.chargeTo(maskCall_ + 2);
    }
  }

  Machine machine_;
  std::unique_ptr<FusedKernel> general_;
  AttentionProduct scoring_, mixing_;
  std::size_t maskCall_;
  const std::byte* scale_;  ///< Null if the scores have none.
  TensorRef mask_;
  std::int64_t keys_, queries_, batches_, mostKeys_;
  std::optional<Plan> plan_;  ///< For the keys of the last run.
  std::int64_t threadBytes_;
  std::vector<Axis> maskAxes_;
};

}  // namespace

std::unique_ptr<FusedKernel> skippingMaskedKeys(const std::vector<FusedCall>& calls, Machine machine,
                                                std::unique_ptr<FusedKernel> general) {
  if (!general || !isMaskedAttention(calls)) return general;
  return std::make_unique<MaskedAttention>(calls, machine, std::move(general));
}

}  // namespace passlens::runtime::cpu
