#include "runtime/backends/cpu/Reach.h"

#include <numeric>

#include "core/ops/shapes/Axes.h"
#include "runtime/backends/cpu/Routine.h"
#include "runtime/backends/cpu/Tuners.h"

namespace passlens::runtime::cpu {
namespace {

/// Whether the input broadcasts to the output along the last axis at most.
bool repeatsOnlyInRows(const TensorRef& input, const TensorRef& output) {
  if (input.count() == output.count()) return true;
  return input.rank() > 0 && input.dim(-1) == 1 && input.count() * output.dim(-1) == output.count();
}

bool reducesOnlyRows(const OpCall& call) {
  if (!call.input(1).constant || call.input(0).rank() == 0) return false;
  const std::vector<bool> listed = shapes::listedAxes(call);
  for (std::size_t axis = 0; axis + 1 < listed.size(); ++axis) {
    if (listed[axis] && call.input(0).shape[axis] > 1) return false;
  }
  return listed.back();
}

}  // namespace

std::optional<Reach> Reach::of(const OpCall& call, std::size_t slot) {
  const TensorRef& input = call.input(slot);
  const TensorRef& output = call.output();
  const auto inStepIf = [&](bool holds) { return holds ? std::optional(Reach(input, output)) : std::nullopt; };
  if (isElementwise(call.kind)) return inStepIf(repeatsOnlyInRows(input, output));
  if (slot != 0) return inStepIf(slot == kAddendSlot);

  using enum OpKind;
  switch (call.kind) {
    case FullyConnected:
    case Softmax:
      return inStepIf(true);
    case BatchMatMul:
      return inStepIf(!call.attributes.flag("adj_x") &&
                      input.count() / input.dim(-1) == output.count() / output.dim(-1));
    case Mean:
    case ReduceMax:
    case Sum:
      return inStepIf(reducesOnlyRows(call));
    case AvgPool2D:
    case Conv2D:
    case DepthwiseConv2D:
    case MaxPool2D: {
      const Sweep2D sweep = sweepOf(call);
      const bool isPointwise = sweep.window == Window2D{} && sweep.stride == Stride2D{} && sweep.padding == Padding2D{};
      return Reach(input, output, isPointwise ? std::nullopt : std::optional(sweep));
    }
    default:
      return std::nullopt;
  }
}

Reach::Reach(const TensorRef& input, const TensorRef& output, std::optional<Sweep2D> sweep)
    : inputBytes_(bytesIn(input)), outputBytes_(bytesIn(output)), sweep_(sweep) {
  if (sweep) {
    inputHeight_ = input.dim(1);
    inputBytes_ /= input.dim(0) * inputHeight_;
    outputBytes_ /= input.dim(0) * sweep->outputHeight;
  } else {
    const std::int64_t units = std::gcd(input.count(), output.count());
    inputBytes_ /= units;
    outputBytes_ /= units;
  }
}

ByteRange Reach::operator()(ByteRange written) const {
  std::int64_t first = written.first / outputBytes_;
  std::int64_t end = divideUp(written.end, outputBytes_);
  if (sweep_) {
    const auto inputRow = [&](std::int64_t row, std::int64_t down) {
      const std::int64_t top = row % sweep_->outputHeight * sweep_->stride.vertical - sweep_->padding.top;
      return row / sweep_->outputHeight * inputHeight_ + std::clamp<std::int64_t>(top + down, 0, inputHeight_);
    };
    first = inputRow(first, 0);
    end = inputRow(end - 1, (sweep_->window.height - 1) * sweep_->dilation.vertical + 1);
  }
  return {first * inputBytes_, end * inputBytes_};
}

}  // namespace passlens::runtime::cpu
