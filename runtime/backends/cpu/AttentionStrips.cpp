#include "runtime/backends/cpu/AttentionStrips.h"

#include <numeric>
#include <utility>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Views.h"
#include "core/support/Error.h"
#include "runtime/backends/cpu/LapTimer.h"
#include "runtime/backends/cpu/Panels.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Strides.h"
#include "runtime/backends/cpu/Subnormals.h"
#include "runtime/backends/cpu/Tuners.h"
#include "runtime/backends/reference/numeric/Elements.h"

namespace passlens::runtime::cpu {
namespace {

/// The axes of a walk, all but the last `kept` of them merged.
std::vector<Axis> leadingAxes(const Shape& shape, std::span<const std::int64_t> strides, std::size_t kept,
                              std::int64_t elementBytes) {
  return mergedAxes(shapes::axesOf(shape, 0, static_cast<int>(shape.size() - kept)), strides, strides, elementBytes);
}

/// Where an operand has its matrix for each head.
class HeadMatrices {
public:
  /// The operand's elements are those of `walk` in order, and lie by these strides. Its batches broadcast to `heads`.
  static std::optional<HeadMatrices> of(const TensorRef& operand, const Shape& heads, const Shape& walk,
                                        std::span<const std::int64_t> strides) {
    if (walk.size() < 2 || walk.back() != operand.dim(-1) || walk.end()[-2] != operand.dim(-2)) return std::nullopt;
    const Shape batches = shapes::axesOf(operand.shape, 0, operand.rank() - 2);
    HeadMatrices matrices;
    matrices.rowStride = strides.end()[-2];
    matrices.columnStride = strides.back();
    matrices.headAxes_ = leadingAxes(heads, shapes::broadcastStrides(batches, heads), 0, 1);
    matrices.batchAxes_ = leadingAxes(walk, strides, 2, sizeof(float));
    return matrices;
  }

  std::byte* operator[](std::int64_t head) const {
    return data + offsetsAt(batchAxes_, offsetsAt(headAxes_, head)[0])[0];
  }

  std::byte* data = nullptr;
  std::int64_t rowStride = 0, columnStride = 0;  ///< In floats.

private:
  std::vector<Axis> headAxes_, batchAxes_;
};

/// One of the two products, whose right operand is packed anew for each head.
struct HeadProduct {
  HeadMatrices weights;
  FilterView filter;
  PanelLayout layout;
  Bounds bounds;

  void pack(std::int64_t head, std::byte* packed) const {
    FilterView view = filter;
    view.data = weights[head];
    for (const Panel& panel : layout.panels()) layout.packFloats(panel, view, packed + panel.offset);
  }
};

/// A binary operator between the scores and an operand that broadcasts to them, such as a scale or a mask.
struct ScoreStep {
  std::size_t call, scoreSlot;
  const std::byte* operand;
  std::vector<Axis> axes;
  std::function<void(const BinaryBlock&)> combine;
};

class AttentionKernel final : public FusedKernel {
public:
  AttentionKernel(std::vector<FusedCall> calls, Machine machine) : calls_(std::move(calls)), machine_(machine) {}

  bool prepare() {
    if (!findMembers()) return false;
    // The members' own kernels only describe them, and hold the constants that they read.
    const Machine alone{machine_.simd, alone_, machine_.weights, machine_.isTrial};
    for (const FusedCall& member : calls_) {
      kernels_.push_back(TunedKernel::make(member.call, alone));
      if (!kernels_.back()) return false;
      std::string& description = kernels_.back()->routine().description;
      description = member.call.kind == OpKind::Transpose ? "strides of the product" : description + " in strips";
    }
    if (!planOperands()) return false;
    planStrips();
    return true;
  }

  std::size_t scratchBytes() const override { return threadBytes_; }
  const Kernel& kernelOf(std::size_t call) const override { return *kernels_[call]; }

  void run(std::byte* scratch, const std::stop_token& stop, std::span<double> weights) override {
    if (!weights.empty()) weights[first_] = 1e-12;
    machine_.pool.forEach(heads_ * parts_, threads_, [&](std::int64_t task, int thread) {
      attend(task / parts_, task % parts_, machine_.pool.scratchOf(thread, scratch), {&stop},
             thread == 0 ? weights : std::span<double>());
    });
    throwIfStopped(stop);
  }

private:
  OpKind kindOf(std::size_t call) const { return calls_[call].call.kind; }

  bool findMembers() {
    while (first_ < calls_.size() && kindOf(first_) == OpKind::Transpose) ++first_;
    second_ = calls_.size() - (kindOf(calls_.size() - 1) == OpKind::Transpose ? 2 : 1);
    if (calls_.size() < first_ + 3 || second_ < first_ + 2 || kindOf(first_) != OpKind::BatchMatMul ||
        kindOf(second_ - 1) != OpKind::Softmax || kindOf(second_) != OpKind::BatchMatMul)
      return false;
    const TensorRef& scores = calls_[first_].call.output();
    for (std::size_t index = 0; index < calls_.size(); ++index) {
      const auto& [call, sources] = calls_[index];
      if (!isFloat32(call.output()) || (call.kind == OpKind::BatchMatMul && call.attributes.flag("adj_x")))
        return false;
      const auto isInside = [](const std::optional<std::size_t>& source) { return source.has_value(); };
      if (index < first_ && std::ranges::any_of(sources, isInside)) return false;
      if (index > first_ && std::ranges::count(sources, index - 1) != 1) return false;
      if (index > first_ && index < second_ &&
          (call.output().count() != scores.count() || call.output().rank() == 0 ||
           call.output().dim(-1) != scores.dim(-1) || std::ranges::count_if(sources, isInside) != 1))
        return false;
    }
    const auto& [weighing, sources] = calls_[second_];
    const TensorRef& weights = weighing.input(0);
    heads_ = scores.count() / (scores.dim(-2) * scores.dim(-1));
    queryCount_ = scores.dim(-2);
    keyCount_ = scores.dim(-1);
    return sources[0] == second_ - 1 && weights.dim(-2) == queryCount_ && weights.dim(-1) == keyCount_ &&
           weighing.output().count() / weighing.output().dim(-1) == heads_ * queryCount_;
  }

  std::byte* addressOfInput(std::size_t call, std::size_t slot) const {
    return kernels_[call]->inputsOf(calls_[call].call)[slot];
  }

  static Shape headsOf(const OpCall& product) {
    return shapes::axesOf(product.output().shape, 0, product.output().rank() - 2);
  }

  /// An input of a product, or that of the Transpose which makes it.
  std::optional<HeadMatrices> inputOf(std::size_t product, std::size_t slot) const {
    const auto& [call, sources] = calls_[product];
    const TensorRef& operand = call.input(slot);
    const std::optional<std::size_t> source = sources[slot];
    if (!isFloat32(operand) || source >= first_) return std::nullopt;
    const Shape& walk = source ? calls_[*source].call.output().shape : operand.shape;
    std::optional<HeadMatrices> matrices = HeadMatrices::of(
        operand, headsOf(call), walk, source ? transposedStrides(calls_[*source].call) : denseStrides(walk));
    if (matrices) matrices->data = source ? addressOfInput(*source, 0) : addressOfInput(product, slot);
    return matrices;
  }

  /// For each axis of a Transpose's result, the stride in its input.
  static std::vector<std::int64_t> transposedStrides(const OpCall& transpose) {
    const shapes::View view = shapes::viewsOf(transpose).front();
    return {view.layout.strides.begin(), view.layout.strides.end()};
  }

  std::optional<HeadMatrices> results() const {
    const OpCall& product = calls_[second_].call;
    const OpCall& last = calls_.back().call;
    const Shape& walk = &last == &product ? product.output().shape : last.input(0).shape;
    std::vector<std::int64_t> strides = denseStrides(last.output().shape);
    if (&last != &product) {
      const std::vector<std::int64_t> written = strides;
      const std::vector<std::int64_t> order = last.input(1).integers();
      for (std::size_t axis = 0; axis < order.size(); ++axis)
        strides[shapes::resolveAxis(order[axis], last.output().rank())] = written[axis];
    }
    std::optional<HeadMatrices> matrices = HeadMatrices::of(product.output(), headsOf(product), walk, strides);
    if (matrices) matrices->data = addressOf(last.output());
    return matrices;
  }

  std::optional<HeadProduct> productAt(std::size_t index) const {
    const OpCall& call = calls_[index].call;
    const std::optional<HeadMatrices> weights = inputOf(index, 1);
    if (!weights || (weights->rowStride != 1 && weights->columnStride != 1)) return std::nullopt;
    FilterView filter{.channelStride = weights->columnStride, .depthStride = weights->rowStride};
    if (call.attributes.flag("adj_y")) std::swap(filter.channelStride, filter.depthStride);
    const FilterShape shape{.channels = call.output().dim(-1), .depth = call.input(0).dim(-1)};
    return HeadProduct{*weights, filter, PanelLayout(machine_.simd, Arithmetic::Float, shape),
                       boundsOf(call.activation)};
  }

  bool planOperands() {
    queries_ = inputOf(first_, 0);
    scoring_ = productAt(first_);
    weighing_ = productAt(second_);
    results_ = results();
    if (!queries_ || !scoring_ || !weighing_ || !results_ || queries_->columnStride != 1 || results_->columnStride != 1)
      return false;
    for (std::size_t index = first_ + 1; index + 1 < second_; ++index) {
      const auto& [call, sources] = calls_[index];
      if (!isElementwise(call.kind) || call.inputs.size() != 2) return false;
      const std::size_t slot = sources[0] ? 1 : 0;
      const Shape& shape = call.output().shape;
      const auto strides = shapes::broadcastStrides(reference::numeric::operandShape(call, slot), shape);
      std::vector<Axis> axes = leadingAxes(shape, strides, 1, sizeof(float));
      axes.push_back({keyCount_, {4 * strides.back()}});
      steps_.push_back(
          {index, 1 - slot, addressOfInput(index, slot), std::move(axes), floatArithmetic(call, machine_.simd)});
    }
    beta_ = calls_[second_ - 1].call.attributes.real("beta");
    return true;
  }

  void planStrips() {
    const std::int64_t packedBytes = scoring_->layout.bytes() + weighing_->layout.bytes();
    pitch_ = divideUp(keyCount_, machine_.simd.lanes) * machine_.simd.lanes;
    stripRows_ = std::min<std::int64_t>(kPixelMultiple, queryCount_);
    for (std::int64_t row = 0; row < stripRows_; ++row) {
      queryOffsets_.push_back(4 * row * queries_->rowStride);
      scoreOffsets_.push_back(4 * row * pitch_);
    }
    threads_ =
        machine_.pool.threadsFor(static_cast<double>(heads_ * queryCount_) * packedBytes / (8 * machine_.simd.lanes));
    // A part of a head's queries packs its keys again, so heads are parted only to even out the threads' loads.
    if (heads_ < 4 * threads_)
      parts_ = std::min(threads_ / std::gcd<std::int64_t>(heads_, threads_), divideUp(queryCount_, stripRows_));
    scoresAt_ = scratchPart(packedBytes);
    threadBytes_ = scoresAt_ + scratchPart(4 * stripRows_ * pitch_);
    machine_.pool.reserveScratch(threads_, threadBytes_);
  }

  /// Padded results may be written in whole vectors.
  void multiply(const HeadProduct& product, const std::byte* packed, const std::byte* input,
                std::span<const std::int64_t> rowOffsets, std::byte* output, std::int64_t pitch, bool isPadded) const {
    static constexpr std::int64_t kOneRun = 0;
    const FlushSubnormals flushing;
    for (const Panel& panel : product.layout.panels()) {
      machine_.simd.multiply(Arithmetic::Float, {input, rowOffsets.data(), std::ssize(rowOffsets), &kOneRun, 1,
                                                 product.layout.stepsPerRun(), packed + panel.offset,
                                                 isPadded ? panel.width : panel.channels,
                                                 output + 4 * panel.firstChannel, 4 * pitch, product.bounds});
    }
  }

  /// For the scores of some queries, which are counted through all heads.
  void apply(const ScoreStep& step, std::int64_t firstQuery, std::int64_t count, std::byte* scores) const {
    const std::int64_t rowStride = step.axes.end()[-2].strides[0];
    const bool repeats = step.axes.back().strides[0] == 0;
    forEachBlockWithin(step.axes, firstQuery * keyCount_, (firstQuery + count) * keyCount_, [&](const Block& block) {
      BinaryBlock operands{{scores, 4 * pitch_, false},
                           {step.operand + block.offsets[0], rowStride, repeats},
                           block.rows,
                           pitch_,
                           scores};
      if (step.scoreSlot == 1) std::swap(operands.lhs, operands.rhs);
      step.combine(operands);
      scores += 4 * block.rows * pitch_;
    });
  }

  void attend(std::int64_t head, std::int64_t part, std::byte* scratch, Stop stop, std::span<double> seconds) const {
    LapTimer timer(seconds);
    if (stop.requested()) return;
    std::byte* keys = scratch;
    std::byte* values = scratch + scoring_->layout.bytes();
    std::byte* scores = scratch + scoresAt_;
    auto* floats = reinterpret_cast<float*>(scores);
    weighing_->pack(head, values);
    timer.chargeTo(second_);
    scoring_->pack(head, keys);

    const std::byte* queries = (*queries_)[head];
    std::byte* results = (*results_)[head];
    const std::int64_t end = queryCount_ * (part + 1) / parts_;
    for (std::int64_t row = queryCount_ * part / parts_; row < end && !stop.requested(); row += stripRows_) {
      const std::int64_t count = std::min(stripRows_, end - row);
      multiply(*scoring_, keys, queries + 4 * row * queries_->rowStride, std::span(queryOffsets_).first(count), scores,
               pitch_, true);
      timer.chargeTo(first_);
      for (const ScoreStep& step : steps_) {
        apply(step, head * queryCount_ + row, count, scores);
        timer.chargeTo(step.call);
      }
      machine_.simd.softmax(floats, count, keyCount_, pitch_, beta_, floats);
      timer.chargeTo(second_ - 1);
      multiply(*weighing_, values, scores, std::span(scoreOffsets_).first(count),
               results + 4 * row * results_->rowStride, results_->rowStride, false);
      timer.chargeTo(second_);
    }
  }

  std::vector<FusedCall> calls_;
  Machine machine_;
  ThreadPool alone_{1};
  std::vector<std::unique_ptr<TunedKernel>> kernels_;
  std::size_t first_ = 0, second_ = 0;  ///< The products among the calls.
  std::int64_t heads_ = 0, queryCount_ = 0, keyCount_ = 0;

  std::optional<HeadMatrices> queries_, results_;
  std::optional<HeadProduct> scoring_, weighing_;
  std::vector<ScoreStep> steps_;
  float beta_ = 1;

  std::int64_t pitch_ = 0;  ///< The floats in a row of scores, which is padded to whole vectors.
  std::int64_t stripRows_ = 0, parts_ = 1;
  std::vector<std::int64_t> queryOffsets_, scoreOffsets_;
  int threads_ = 1;
  std::int64_t scoresAt_ = 0, threadBytes_ = 0;
};

}  // namespace

std::unique_ptr<FusedKernel> fuseAttention(const std::vector<FusedCall>& calls, Machine machine) {
  if (std::ranges::none_of(calls, [](const FusedCall& member) { return member.call.kind == OpKind::Softmax; }))
    return nullptr;
  auto kernel = std::make_unique<AttentionKernel>(calls, machine);
  return kernel->prepare() ? std::move(kernel) : nullptr;
}

}  // namespace passlens::runtime::cpu
