#include "passes/quantize/WeightRounding.h"

#include "core/support/Error.h"

namespace passlens::passes::quantize {
namespace {

/// The errors of so many columns are passed on in one matrix product, for so many rows at a time.
constexpr std::int64_t kFeedbackBlock = 64;
constexpr std::int64_t kRowsAtOnce = 1024;

/// A smaller step is of a row that is practically 0.
constexpr float kLeastWeightStep = 1e-12F;

struct Levels {
  float least, most;

  explicit Levels(ElementType type)
      : least(type == ElementType::Int4 ? -8 : -127), most(type == ElementType::Int4 ? 7 : 127) {}

  /// Adding and subtracting this constant rounds a float to a whole number, also in SSE2.
  template <class Steps>
  auto nearest(const Steps& steps) const {
    constexpr float kRounder = 12582912;
    return (steps.max(least).min(most) + kRounder) - kRounder;
  }
};

/// A file holds the scales of blocks in float16, and XNNPACK rounds them to bfloat16. This suits both.
float asBlockScale(float step) {
  return static_cast<float>(Eigen::half(static_cast<float>(Eigen::bfloat16(std::clamp(step, 0x1p-20F, 0x1p15F)))));
}

/// What an error of 1 in each column costs.
Row columnCostsOf(const WeightsInUse& weights, bool feedsBack) {
  if (!weights.statistics) return Row::Ones(weights.layer.depth);
  const Row& costs = feedsBack ? weights.statistics->residualVariances : weights.statistics->variances;
  return weights.smoothing ? Row(costs / weights.smoothing->square()) : costs;
}

Column rowCostsOf(const WeightsInUse& weights) {
  return weights.statistics ? weights.statistics->outputSensitivities : Column(Column::Ones(weights.layer.outputs));
}

struct Steps {
  Matrix ofBlocks;  ///< A row for each output. Without blocks, it has one column.
  double error = 0;
};

/// Tries the step that clips nothing, and some smaller ones.
template <class ErrorOn>
std::pair<float, double> bestStep(float widest, std::span<const float> ratios, bool isOfBlock, ErrorOn errorOn) {
  std::pair<float, double> best{1, INFINITY};
  for (const float ratio : ratios) {
    const float step = isOfBlock ? asBlockScale(widest * ratio) : std::max(widest * ratio, kLeastWeightStep);
    if (const double error = errorOn(step); error < best.second) best = {step, error};
  }
  return best;
}

Steps chooseSteps(const Matrix& matrix, const WeightFormat& format, const Row& columnCosts, const Column& rowCosts) {
  constexpr std::array kBlockRatios{1.04F, 1.0F, 0.96F, 0.92F, 0.88F, 0.83F, 0.77F};
  constexpr std::array kRowRatios{1.0F, 0.92F, 0.8F};
  constexpr std::array kWholeRatios{1.0F, 0.85F, 0.7F, 0.55F, 0.4F, 0.3F, 0.2F};
  const Levels levels(format.type);
  const auto errorOf = [&](const auto& values, const auto& costs, float step) {
    return ((values - levels.nearest(values * (1 / step)) * step).square() * costs).sum();
  };
  const bool hasBlocks = format.type == ElementType::Int4;
  Steps steps{Matrix(matrix.rows(), hasBlocks ? matrix.cols() / kBlockSize : 1)};
  if (format.hasOneScale) {
    const auto [step, error] = bestStep(matrix.abs().maxCoeff() / levels.most, kWholeRatios, false, [&](float tried) {
      double sum = 0;
      for (std::int64_t row = 0; row < matrix.rows(); ++row)
        sum += rowCosts[row] * errorOf(matrix.row(row), columnCosts, tried);
      return sum;
    });
    return {steps.ofBlocks.setConstant(step), error};
  }
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const auto choose = [&](std::int64_t block, const auto& values, const auto& costs, std::span<const float> ratios) {
      const float widest = std::max(values.maxCoeff() / levels.most, values.minCoeff() / levels.least);
      const auto [step, error] =
          bestStep(widest, ratios, hasBlocks, [&](float tried) { return errorOf(values, costs, tried); });
      steps.ofBlocks(row, block) = step;
      steps.error += rowCosts[row] * error;
    };
    if (!hasBlocks) choose(0, matrix.row(row), columnCosts, kRowRatios);
    for (std::int64_t block = 0; hasBlocks && block < steps.ofBlocks.cols(); ++block) {
      choose(block, matrix.row(row).segment<kBlockSize>(block * kBlockSize),
             columnCosts.segment<kBlockSize>(block * kBlockSize), kBlockRatios);
    }
  }
  return steps;
}

/// Rounds the columns that one feedback covers, for some rows. It works on their transpose, and in the units that the
/// statistics have, which are those from before any smoothing.
void roundWithFeedback(const ErrorFeedback& feedback, const Row& smoothing, const Levels& levels,
                       const Eigen::Ref<const Matrix>& weights, const Eigen::Ref<const Matrix>& steps,
                       Eigen::Ref<Matrix> rounded, Calculator& calculator) {
  const std::int64_t count = std::ssize(feedback.columns);
  const std::int64_t blockLength = weights.cols() / steps.cols();
  const Matrix byColumn = weights.transpose();
  const Matrix stepsByBlock = steps.transpose();
  Matrix errors(count, weights.rows());
  Matrix levelsByColumn(count, weights.rows());
  for (std::int64_t end = count; end > 0; end -= kFeedbackBlock) {
    const std::int64_t first = std::max<std::int64_t>(end - kFeedbackBlock, 0);
    Matrix passedOn = Matrix::Zero(end - first, weights.rows());
    if (end < count) {
      const Matrix shares = feedback.shares.block(first, end, end - first, count - end);
      passedOn = rowsOf(calculator.product(viewOf(shares), {errors.row(end).data(), count - end, errors.cols()}),
                        errors.cols());
    }
    for (std::int64_t k = end - 1; k >= first; --k) {
      auto received = passedOn.row(k - first);
      for (std::int64_t j = k + 1; j < end; ++j) received += feedback.shares(k, j) * errors.row(j);
      const std::int64_t column = feedback.columns[k];
      const auto step = stepsByBlock.row(column / blockLength);
      levelsByColumn.row(k) = levels.nearest((byColumn.row(column) + received * smoothing[column]) / step);
      errors.row(k) = (byColumn.row(column) - levelsByColumn.row(k) * step) / smoothing[column];
    }
  }
  const Matrix byRow = levelsByColumn.transpose();
  for (std::int64_t row = 0; row < byRow.rows(); ++row) {
    for (std::int64_t k = 0; k < count; ++k) rounded(row, feedback.columns[k]) = byRow(row, k);
  }
}

RoundedWeights packed(const WeightsInUse& weights, const WeightFormat& format, Matrix levels, const Matrix& steps) {
  if (weights.layer.kind == Layer::Kind::Depthwise) levels.transposeInPlace();
  Buffer bytes(*byteSize(format.type, levels.size()));
  TensorSpec spec{format.type, weights.values.shape};
  if (format.type == ElementType::Int4) {
    const float* next = levels.data();
    for (std::uint8_t& pair : bytes.as<std::uint8_t>()) {
      pair = (static_cast<int>(next[0]) & 15) | static_cast<int>(next[1]) << 4;
      next += 2;
    }
    const std::vector<Eigen::half> scales(steps.data(), steps.data() + steps.size());
    return {Tensor{spec, std::move(bytes).freeze()},
            makeTensor(ElementType::Float16, {steps.rows(), steps.cols()}, scales)};
  }
  std::copy_n(levels.data(), levels.size(), bytes.as<std::int8_t>().begin());
  std::vector<float> scales(steps.data(), steps.data() + (format.hasOneScale ? 1 : steps.rows()));
  // LiteRT takes equal scales for one scale in all, and then gets a grouped convolution wrong.
  if (scales.size() > 1 && (steps == scales[0]).all()) scales[0] = std::nextafter(scales[0], INFINITY);
  const std::size_t count = scales.size();
  spec.quantization = std::make_shared<Quantization>(
      Quantization{std::move(scales), Shape(count), count > 1 ? weights.layer.channelAxis() : 0});
  return {{spec, std::move(bytes).freeze()}};
}

}  // namespace

Matrix weightMatrixOf(const Tensor& values, const Layer& layer) {
  if (layer.kind == Layer::Kind::Depthwise) return rowsOf(values, layer.outputs).transpose();
  return rowsOf(values, layer.depth);
}

RoundedWeights roundWeights(const WeightsInUse& weights, const WeightFormat& format, bool feedsBack,
                            Calculator& calculator) {
  const Matrix matrix = weightMatrixOf(weights.values, weights.layer);
  const Matrix steps = chooseSteps(matrix, format, columnCostsOf(weights, feedsBack), rowCostsOf(weights)).ofBlocks;
  const Levels levels(format.type);
  Matrix rounded(matrix.rows(), matrix.cols());
  const std::int64_t length = matrix.cols() / steps.cols();
  for (std::int64_t block = 0; block < steps.size(); ++block) {
    Eigen::Map<Row>(rounded.data() + block * length, length) =
        levels.nearest(Eigen::Map<const Row>(matrix.data() + block * length, length) / steps.data()[block]);
  }
  if (!feedsBack || !weights.statistics) return packed(weights, format, std::move(rounded), steps);

  const Row smoothing = weights.smoothing.value_or(Row::Ones(matrix.cols()));
  for (const ErrorFeedback& feedback : weights.statistics->feedback) {
    for (std::int64_t first = 0; first < matrix.rows(); first += kRowsAtOnce) {
      throwIfStopped(calculator.stop());
      const std::int64_t rows = std::min(kRowsAtOnce, matrix.rows() - first);
      roundWithFeedback(feedback, smoothing, levels, matrix.middleRows(first, rows), steps.middleRows(first, rows),
                        rounded.middleRows(first, rows), calculator);
    }
  }
  return packed(weights, format, std::move(rounded), steps);
}

double roundingErrorOf(const WeightsInUse& weights, const WeightFormat& format, bool feedsBack) {
  const Matrix matrix = weightMatrixOf(weights.values, weights.layer);
  const Column rowCosts = rowCostsOf(weights);
  double error = 0;
  if (format.type == ElementType::Float16) {
    // It has 11 significant bits, down to steps of 2^-24.
    const Row costs = columnCostsOf(weights, false);
    for (std::int64_t row = 0; row < matrix.rows(); ++row)
      error += rowCosts[row] * ((matrix.row(row).square() * 0x1p-21F + 0x1p-48F) * costs).sum() / 12;
  } else {
    error = chooseSteps(matrix, format, columnCostsOf(weights, feedsBack), rowCosts).error;
  }
  return weights.statistics ? error : error / std::max(matrix.square().sum(), 1e-30F);
}

}  // namespace passlens::passes::quantize
