#include "passes/quantize/Gradients.h"

#include <bit>
#include <numeric>

#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/quantize/Taps.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::passes::quantize {
namespace {

/// The gradients of so many windows are worked out at a time, which bounds the memory.
constexpr std::int64_t kWindowsAtOnce = 4096;

Tensor reshaped(Tensor tensor, Shape shape) {
  tensor.shape = std::move(shape);
  return tensor;
}

Tensor integerTensor(const Shape& values) {
  return makeTensor(ElementType::Int32, {std::ssize(values)}, std::vector<std::int32_t>(values.begin(), values.end()));
}

class ChainRule {
public:
  ChainRule(OpCall call, Gradients ofResults, const std::vector<bool>& wanted, Calculator& calculator)
      : call_(std::move(call)), ofResults_(std::move(ofResults)), wanted_(wanted), calculator_(calculator) {}

  std::optional<Gradients> apply() {
    using enum OpKind;
    constexpr std::array kPlacers{Pad,
                                  PadV2,
                                  DepthToSpace,
                                  SpaceToDepth,
                                  ResizeNearestNeighbor,
                                  ResizeBilinear,
                                  BatchToSpaceND,
                                  SpaceToBatchND,
                                  DynamicUpdateSlice};
    const bool keepsOrder = isAmong(call_.kind, std::array{Reshape, Squeeze, ExpandDims});
    if (!keepsOrder && (copiesElements(call_.kind) || isAmong(call_.kind, kPlacers))) return throughMove();
    if (!ofResults_[0]) return std::nullopt;
    undoClamp();
    Gradients gradients(call_.inputs.size());
    for (std::size_t slot = 0; slot < gradients.size(); ++slot) {
      if (!wanted_[slot]) continue;
      const std::optional<Tensor> gradient = keepsOrder ? ofResult() : ofOperand(slot);
      if (!gradient) return std::nullopt;
      gradients[slot] = reshaped(*gradient, call_.input(slot).shape);
    }
    return gradients;
  }

private:
  Tensor operand(std::size_t slot) const { return call_.input(slot).toTensor(); }
  Tensor result() const { return call_.output().toTensor(); }
  const Tensor& ofResult() const { return *ofResults_[0]; }

  void undoClamp() {
    if (call_.activation == Activation::None) return;
    const auto [low, high] = runtime::floatClamp(call_.activation);
    DraftTensor passed(ofResult().shape);
    float* into = passed.elements().data();
    const float* values = call_.output().data<float>();
    for (const float gradient : ofResult().as<float>()) {
      const float value = *values++;
      *into++ = gradient * static_cast<float>(static_cast<int>(value > low) & static_cast<int>(value < high));
    }
    ofResults_[0] = std::move(passed).finish();
  }

  std::optional<Tensor> ofOperand(std::size_t slot) {
    using enum OpKind;
    // clang-format off
    switch (call_.kind) {
      case Add: case AddN: return summedTo(ofResult(), call_.input(slot).shape);
      case Sub: return scaled(summedTo(ofResult(), call_.input(slot).shape), slot == 0 ? 1 : -1);
      case Mul: return summedTo(calculator_.run(Mul, {ofResult(), operand(1 - slot)}), call_.input(slot).shape);
      case Ceil: case FakeQuant: case Floor: case Round: return ofResult();
      case Div: case Maximum: case Minimum: case PReLU: case Pow: case SquaredDifference:
      case Abs: case Cos: case ELU: case Exp: case GELU: case HardSwish: case LeakyReLU: case Log: case Logistic:
      case Neg: case ReLU: case ReLU0To1: case ReLU6: case ReLUN1To1: case Rsqrt: case Sin: case Sqrt: case Square:
      case Tanh: return byDifference(slot);
      case Mean: case ReduceMax: case ReduceMin: case Sum: return throughReduction();
      case LogSoftmax: case Softmax: return throughSoftmax();
      case BatchMatMul: return throughMatMul(slot);
      case FullyConnected: return slot == 0 ? throughProduct() : std::nullopt;
      case Conv2D: return slot == 0 ? std::optional(throughConvolution()) : std::nullopt;
      case TransposeConv: return slot == 2 ? std::optional(throughTransposedConvolution()) : std::nullopt;
      case AvgPool2D: case DepthwiseConv2D: case MaxPool2D: return slot == 0 ? throughChannelWindow() : std::nullopt;
      default: return std::nullopt;
    }
    // clang-format on
  }

  static Tensor scaled(const Tensor& tensor, float factor) {
    return factor == 1 ? tensor : tensorOf(tensor.shape, elementsOf(tensor) * factor);
  }

  /// The reverse of broadcasting.
  Tensor summedTo(const Tensor& tensor, const Shape& shape) {
    if (tensor.count() == elementCount(shape)) return tensor;
    const std::vector<std::int64_t> strides = shapes::broadcastStrides(shape, tensor.shape);
    Shape axes;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (strides[axis] == 0 && tensor.shape[axis] > 1) axes.push_back(axis);
    }
    return calculator_.run(OpKind::Sum, {tensor, integerTensor(axes)});
  }

  /// Runs the operator on labels in place of values, which shows where each element of a result comes from.
  Gradients throughMove() {
    constexpr std::uint32_t kFirstLabel = 0x10000000;  // As floats, the labels are ordinary numbers.
    OpCall labelled = call_;
    if (call_.kind == OpKind::ResizeBilinear) labelled.kind = OpKind::ResizeNearestNeighbor;
    std::vector<std::int64_t> starts{0};
    for (TensorRef& input : labelled.inputs) {
      const bool isData = input && input.type == ElementType::Float32;
      if (isData) {
        Buffer labels(input.bytes.size());
        std::iota(labels.as<std::uint32_t>().begin(), labels.as<std::uint32_t>().end(), kFirstLabel + starts.back());
        input = TensorRef::constantOf({{ElementType::Float32, input.shape}, std::move(labels).freeze()});
      }
      starts.push_back(starts.back() + (isData ? input.count() : 0));
    }
    const std::vector<Tensor> sources = calculator_.run(labelled);
    DraftTensor draft({starts.back()});
    float* sums = draft.elements().data();
    for (std::size_t slot = 0; slot < sources.size(); ++slot) {
      if (!ofResults_[slot]) continue;
      const float* gradient = ofResults_[slot]->as<float>().data();
      for (const std::uint32_t label : sources[slot].as<std::uint32_t>()) {
        if (label - kFirstLabel < starts.back()) sums[label - kFirstLabel] += *gradient;
        ++gradient;
      }
    }
    const Bytes all = std::move(draft).finish().data;
    Gradients gradients(call_.inputs.size());
    for (std::size_t slot = 0; slot < gradients.size(); ++slot) {
      if (!wanted_[slot]) continue;
      gradients[slot] = {TensorSpec{ElementType::Float32, call_.input(slot).shape},
                         all.slice(starts[slot] * sizeof(float), call_.input(slot).bytes.size())};
    }
    return gradients;
  }

  /// The slope of an elementwise operator, from a second run with the operand nudged.
  Tensor byDifference(std::size_t slot) {
    using enum OpKind;
    // These bend ever more sharply towards 0, so their nudge must shrink with the value.
    const float leastNudge = isAmong(call_.kind, std::array{Div, Log, Pow, Rsqrt, Sqrt}) ? 1e-12F : 1e-3F;
    const Tensor values = operand(slot);
    const Tensor nudges = tensorOf(values.shape, elementsOf(values).abs() / 512 + leastNudge);
    OpCall nudged = call_;
    nudged.inputs[slot] = TensorRef::constantOf(tensorOf(values.shape, elementsOf(values) + elementsOf(nudges)));
    const Tensor moved = calculator_.run(nudged).front();
    const Tensor rise = summedTo(
        tensorOf(moved.shape, (elementsOf(moved) - elementsOf(result())) * elementsOf(ofResult())), values.shape);
    return tensorOf(values.shape, elementsOf(rise) / elementsOf(nudges));
  }

  Tensor throughReduction() {
    const Tensor values = operand(0);
    const std::vector<bool> isReduced = shapes::listedAxes(call_);
    Shape kept = values.shape;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = isReduced[axis] ? 1 : kept[axis];
    const auto spread = [&](const Tensor& tensor) {
      return calculator_.run(OpKind::BroadcastTo, {reshaped(tensor, kept), integerTensor(values.shape)});
    };
    const float share = call_.kind == OpKind::Mean ? 1.0F * ofResult().count() / values.count() : 1;
    Tensor gradient = spread(scaled(ofResult(), share));
    if (call_.kind == OpKind::Mean || call_.kind == OpKind::Sum) return gradient;
    return tensorOf(values.shape, (elementsOf(values) == elementsOf(spread(result()))).select(elementsOf(gradient), 0));
  }

  Tensor throughSoftmax() {
    const std::int64_t length = call_.output().dim(-1);
    const MatrixView y = rowsOf(result(), length);
    const MatrixView g = rowsOf(ofResult(), length);
    const float beta = call_.attributes.real("beta");
    DraftTensor gradient(ofResult().shape);
    for (std::int64_t row = 0; row < y.rows(); ++row) {
      if (call_.kind == OpKind::Softmax) {
        gradient.rows(length).row(row) = beta * y.row(row) * (g.row(row) - (g.row(row) * y.row(row)).sum());
      } else {
        gradient.rows(length).row(row) = g.row(row) - y.row(row).exp() * g.row(row).sum();
      }
    }
    return std::move(gradient).finish();
  }

  Tensor throughMatMul(std::size_t slot) {
    const bool isAdjoint = call_.attributes.flag(slot == 0 ? "adj_x" : "adj_y");
    const bool otherIsAdjoint = call_.attributes.flag(slot == 0 ? "adj_y" : "adj_x");
    const auto times = [&](const Tensor& left, bool adjointLeft, const Tensor& right, bool adjointRight) {
      return calculator_.run(OpKind::BatchMatMul, {left, right}, {{"adj_x", adjointLeft}, {"adj_y", adjointRight}});
    };
    const Tensor other = operand(1 - slot);
    const bool turnsOther = otherIsAdjoint == isAdjoint;
    return summedTo(isAdjoint == (slot == 0) ? times(other, turnsOther, ofResult(), isAdjoint)
                                             : times(ofResult(), isAdjoint, other, turnsOther),
                    call_.input(slot).shape);
  }

  std::optional<Tensor> throughProduct() {
    const Tensor weights = operand(1);
    if (weights.type != ElementType::Float32) return std::nullopt;
    return calculator_.product(rowsOf(ofResult(), weights.shape[0]), rowsOf(weights, weights.shape[1]));
  }

  Tensor throughConvolution() {
    const Sweep2D sweep = sweepOf(call_);
    const Shape& image = call_.input(0).shape;
    const Tensor filter = operand(1);
    const std::int64_t channels = filter.shape[3];
    const std::int64_t outputs = filter.shape[0] / (image[3] / channels);
    const std::int64_t depth = filter.count() / filter.shape[0];
    const MatrixView g = rowsOf(ofResult(), filter.shape[0]);
    DraftTensor gradient(image);
    Eigen::Map<Matrix> pixels = gradient.rows(image[3]);
    for (std::int64_t group = 0; group < image[3] / channels; ++group) {
      const MatrixView weights(filter.as<float>().data() + group * outputs * depth, outputs, depth);
      for (std::int64_t first = 0; first < g.rows(); first += kWindowsAtOnce) {
        const Matrix part = g.block(first, group * outputs, std::min(kWindowsAtOnce, g.rows() - first), outputs);
        const Tensor ofWindows = calculator_.product(viewOf(part), weights);
        const MatrixView windows = rowsOf(ofWindows, depth);
        for (std::int64_t row = 0; row < part.rows(); ++row) {
          forEachTap(sweep, ofResult().shape, image, first + row, [&](std::int64_t tap, std::int64_t pixel) {
            pixels.row(pixel).segment(group * channels, channels) += windows.row(row).segment(tap * channels, channels);
          });
        }
      }
    }
    return std::move(gradient).finish();
  }

  /// It is the ordinary convolution of the same window, with inputs and outputs exchanged.
  Tensor throughTransposedConvolution() {
    const Tensor filter = calculator_.run(OpKind::Transpose, {operand(1), integerTensor({3, 1, 2, 0})});
    const Sweep2D sweep = shapes::transposedSweepOf(call_);
    const Shape& positions = call_.input(2).shape;
    const std::int64_t channels = ofResult().shape[3];
    const MatrixView g = rowsOf(ofResult(), channels);
    const Matrix weights = rowsOf(filter, filter.count() / positions[3]).transpose();
    DraftTensor gradient(positions);
    Eigen::Map<Matrix> pixels = gradient.rows(positions[3]);
    for (std::int64_t first = 0; first < pixels.rows(); first += kWindowsAtOnce) {
      Matrix windows = Matrix::Zero(std::min(kWindowsAtOnce, pixels.rows() - first), weights.rows());
      for (std::int64_t row = 0; row < windows.rows(); ++row) {
        forEachTap(sweep, positions, ofResult().shape, first + row, [&](std::int64_t tap, std::int64_t pixel) {
          windows.row(row).segment(tap * channels, channels) = g.row(pixel);
        });
      }
      pixels.middleRows(first, windows.rows()) =
          rowsOf(calculator_.product(viewOf(windows), viewOf(weights)), positions[3]);
    }
    return std::move(gradient).finish();
  }

  /// For the windows that keep channels apart.
  std::optional<Tensor> throughChannelWindow() {
    const Sweep2D sweep = sweepOf(call_);
    const Shape& image = call_.input(0).shape;
    const std::int64_t channels = image[3];
    if (ofResult().shape[3] != channels) return std::nullopt;
    const MatrixView g = rowsOf(ofResult(), channels);
    const MatrixView x = rowsOf(operand(0), channels);
    const MatrixView y = rowsOf(result(), channels);
    const MatrixView filter = call_.input(1) ? rowsOf(operand(1), channels) : x;
    const float share = 1.0F / static_cast<float>(sweep.window.height * sweep.window.width);
    DraftTensor gradient(image);
    Eigen::Map<Matrix> pixels = gradient.rows(channels);
    for (std::int64_t at = 0; at < g.rows(); ++at) {
      forEachTap(sweep, ofResult().shape, image, at, [&](std::int64_t tap, std::int64_t pixel) {
        if (call_.kind == OpKind::DepthwiseConv2D) {
          pixels.row(pixel) += g.row(at) * filter.row(tap);
        } else if (call_.kind == OpKind::MaxPool2D) {
          pixels.row(pixel) += g.row(at) * (x.row(pixel) == y.row(at)).cast<float>();
        } else {
          pixels.row(pixel) += g.row(at) * share;
        }
      });
    }
    return std::move(gradient).finish();
  }

  OpCall call_;
  Gradients ofResults_;
  const std::vector<bool>& wanted_;
  Calculator& calculator_;
};

}  // namespace

std::optional<Gradients> operandGradients(const OpCall& call, Gradients ofResults, const std::vector<bool>& wanted,
                                          Calculator& calculator) {
  const TensorRef& weights = call.input(1);
  if (infoOf(call.kind).kernelSlot() && weights.type != ElementType::Float32) return std::nullopt;
  return ChainRule(call, std::move(ofResults), wanted, calculator).apply();
}

}  // namespace passlens::passes::quantize
