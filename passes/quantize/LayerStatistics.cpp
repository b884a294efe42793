#include "passes/quantize/LayerStatistics.h"

#include <numeric>

#include <Eigen/Cholesky>

#include "core/support/Error.h"
#include "passes/quantize/Ranges.h"
#include "passes/quantize/Taps.h"

namespace passlens::passes::quantize {
namespace {

/// An input that had no gradient here may have one for other data, so it gets this share of the mean weight.
constexpr float kLeastRowWeight = 0.1F;
constexpr float kLeastOutputWeight = 0.01F;  ///< Likewise for an output channel.
constexpr std::int64_t kTypicalInputs = 256;

struct Pick {
  std::int64_t index;
  float weight;
};

/// Up to so many of the indices, evenly spread, with a chance that follows their weight. Their new weights make up for
/// those that are left out.
std::vector<Pick> pickByWeight(const Eigen::Ref<const Column>& weights, std::int64_t most) {
  std::vector<Pick> picks;
  const double stride = weights.size() > most ? weights.cast<double>().sum() / most : 0;
  double owed = stride / 2;
  for (std::int64_t index = 0; index < weights.size(); ++index) {
    const double weight = weights[index];
    if (weight < stride && (owed += weight) < stride) continue;
    if (weight < stride) owed -= stride;
    if (weight > 0) picks.push_back({index, static_cast<float>(std::max(weight, stride))});
  }
  return picks;
}

Row columnSquares(const MatrixView& matrix) {
  Row sums = Row::Zero(matrix.cols());
  for (std::int64_t row = 0; row < matrix.rows(); ++row) sums += matrix.row(row).square();
  return sums;
}

Row weightedSum(const MatrixView& rows, const Column& weights) {
  Row sum = Row::Zero(rows.cols());
  for (std::int64_t row = 0; row < rows.rows(); ++row) sum += weights[row] * rows.row(row);
  return sum;
}

/// The weight of each window, or of each group of channels in each window.
Column windowWeights(const Layer& layer, const Tensor& ofResult) {
  Column weights = rowsOf(ofResult, layer.outputs / layer.groups).square().rowwise().sum();
  return weights + kLeastRowWeight * weights.mean();
}

void copyWindow(const Layer& layer, const OpCall& call, const Sweep2D& sweep, std::int64_t index, float* into) {
  const Shape& image = call.input(0).shape;
  const std::int64_t channels = image[3] / layer.groups;
  const float* first = call.input(0).data<float>() + index % layer.groups * channels;
  forEachTap(sweep, call.output().shape, image, index / layer.groups, [&](std::int64_t tap, std::int64_t pixel) {
    std::copy_n(first + pixel * image[3], channels, into + tap * channels);
  });
}

/// Few inputs show correlations that are only chance. This is how far those are drawn towards 0.
float shrinkageFor(std::int64_t columns, const Column& weights) {
  const float effectiveRows = 1 / weights.square().sum();
  return std::clamp(static_cast<float>(columns) / (static_cast<float>(columns) + 4 * effectiveRows), 0.01F, 0.9F);
}

/// `centred` has the rows less their mean, each times the root of its weight.
void factorise(const Matrix& centred, const Row& mean, float shrinkage, std::int64_t first, std::int64_t count,
               LayerStatistics& statistics, Calculator& calculator) {
  ErrorFeedback feedback{std::vector<std::int64_t>(count)};
  std::iota(feedback.columns.begin(), feedback.columns.end(), first);
  std::ranges::stable_sort(feedback.columns, {}, [&](std::int64_t column) { return statistics.variances[column]; });
  const Matrix ordered = centred(Eigen::indexing::all, feedback.columns);
  const Eigen::RowVectorXf means = mean(feedback.columns);
  // The matrix is symmetric, so its memory serves in either order.
  Eigen::MatrixXf hessian =
      Eigen::Map<const Eigen::MatrixXf>(calculator.gram(viewOf(ordered)).as<float>().data(), count, count);
  hessian *= 1 - shrinkage;
  hessian.diagonal() = statistics.variances(feedback.columns).transpose();
  hessian.noalias() += means.transpose() * means;
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> factors(hessian);
  if (factors.info() != Eigen::Success || !hessian.diagonal().allFinite()) return;
  feedback.shares = Eigen::Map<Matrix>(hessian.data(), count, count).colwise() / hessian.diagonal().array();
  statistics.residualVariances(feedback.columns) = hessian.diagonal().array().square().transpose();
  statistics.feedback.push_back(std::move(feedback));
}

}  // namespace

LayerObservations LayerObservations::of(const Layer& layer, const OpCall& call, const Tensor& ofResult,
                                        const Gradients& ofOperands, std::size_t samples, std::int64_t mostRows) {
  using enum Layer::Kind;
  LayerObservations seen;
  const float share = 1.0F / static_cast<float>(samples);
  const Tensor input = layer.kind == Table ? ofResult : call.input(layer.inputSlot()).toTensor();
  const bool hasWindows = layer.kind == Convolution || layer.kind == Depthwise;
  const MatrixView pixels = rowsOf(input, layer.kind == Table || layer.kind == Product ? layer.depth : input.shape[3]);
  if (!std::isfinite(pixels.square().sum())) return seen;

  // The rows of a table that had no gradient, such as those of padding, say nothing.
  const Column weights = layer.kind == Table        ? Column((pixels.abs().rowwise().maxCoeff() > 0).cast<float>())
                         : layer.kind == Transposed ? Column(Column::Ones(pixels.rows()))
                                                    : windowWeights(layer, ofResult);
  const std::vector<Pick> picks = pickByWeight(weights, mostRows);
  Part& part = seen.parts_.emplace_back(Matrix::Zero(std::ssize(picks), hasWindows ? layer.depth : pixels.cols()),
                                        Column(picks.size()));
  const Sweep2D sweep = hasWindows ? sweepOf(call) : Sweep2D();
  for (std::int64_t row = 0; row < part.rows.rows(); ++row) {
    part.weights[row] = picks[row].weight;
    if (hasWindows) {
      copyWindow(layer, call, sweep, picks[row].index, part.rows.row(row).data());
    } else {
      part.rows.row(row) = pixels.row(picks[row].index);
    }
  }
  seen.lookups_ = share * weights.sum();
  if (layer.kind == Table) {
    const std::vector<std::int64_t> ids = call.input(0).integers();
    seen.ofOutputs_ = Row::Zero(layer.outputs);
    for (std::int64_t row = 0; row < pixels.rows(); ++row) seen.ofOutputs_[ids[row]] += pixels.row(row).square().sum();
    return seen;
  }

  seen.ofOutputs_ = share * columnSquares(rowsOf(ofResult, layer.outputs));
  seen.inputPowers_ = share * columnSquares(pixels) / pixels.rows();
  const bool hasGradient = layer.inputSlot() < ofOperands.size() && ofOperands[layer.inputSlot()];
  seen.ofInputs_ = hasGradient ? share * columnSquares(rowsOf(*ofOperands[layer.inputSlot()], pixels.cols()))
                               : Row(Row::Zero(pixels.cols()));
  if (layer.kind == Convolution) {
    const float step = Grid::covering(ordinaryRangeOf(input.as<float>()), ElementType::Int8).step;
    seen.imageRoundingError_ = seen.ofInputs_.sum() * step * step / 12;
  }
  seen.inputSum_ = layer.kind == Product ? tensorOf({1, layer.depth}, weightedSum(pixels, weights)) : input;
  seen.inputSumWeight_ = layer.kind == Product ? weights.sum() : 1;
  return seen;
}

void LayerObservations::add(LayerObservations sample) {
  if (sample.parts_.empty()) return;
  if (parts_.empty()) {
    *this = std::move(sample);
    return;
  }
  std::ranges::move(sample.parts_, std::back_inserter(parts_));
  ofOutputs_ += sample.ofOutputs_;
  ofInputs_ += sample.ofInputs_;
  inputPowers_ += sample.inputPowers_;
  imageRoundingError_ += sample.imageRoundingError_;
  lookups_ += sample.lookups_;
  if (!inputSum_ || inputSum_->shape != sample.inputSum_->shape) return;
  inputSum_ = tensorOf(inputSum_->shape, elementsOf(*inputSum_) + elementsOf(*sample.inputSum_));
  inputSumWeight_ += sample.inputSumWeight_;
}

LayerStatistics LayerObservations::finish(const Layer& layer, std::int64_t feedbackColumns, Calculator& calculator) && {
  std::int64_t count = 0;
  for (const Part& part : parts_) count += part.rows.rows();
  if (count == 0) return {};
  Matrix rows(count, parts_[0].rows.cols());
  Column weights(count);
  for (; !parts_.empty(); parts_.pop_back()) {
    count -= parts_.back().rows.rows();
    rows.middleRows(count, parts_.back().rows.rows()) = parts_.back().rows;
    weights.segment(count, parts_.back().rows.rows()) = parts_.back().weights;
  }
  weights /= weights.sum();

  LayerStatistics statistics{.inputSensitivities = ofInputs_, .imageRoundingError = imageRoundingError_};
  if (layer.kind == Layer::Kind::Product) {
    const std::vector<Pick> picks = pickByWeight(weights, kTypicalInputs);
    statistics.typicalInputs.resize(std::ssize(picks), rows.cols());
    statistics.typicalWeights.resize(std::ssize(picks));
    for (std::int64_t row = 0; row < std::ssize(picks); ++row) {
      statistics.typicalInputs.row(row) = rows.row(picks[row].index);
      statistics.typicalWeights[row] = picks[row].weight;
    }
  }
  if (inputSum_ && inputSumWeight_ > 0)
    statistics.meanInput = tensorOf(inputSum_->shape, elementsOf(*inputSum_) / static_cast<float>(inputSumWeight_));

  const Row mean = layer.kind == Layer::Kind::Table ? Row(Row::Zero(rows.cols())) : weightedSum(viewOf(rows), weights);
  for (std::int64_t row = 0; row < rows.rows(); ++row) rows.row(row) = (rows.row(row) - mean) * std::sqrt(weights[row]);
  // A channel that was always 0, or always the same, may not be so for other inputs.
  Row variances = columnSquares(viewOf(rows));
  variances += 1e-3F * variances.mean() + 1e-3F * mean.square() + 1e-30F;
  statistics.variances = statistics.residualVariances = variances.replicate(1, layer.depth / rows.cols());

  if (layer.kind == Layer::Kind::Table) {
    // Other inputs will pick the frequent rows again, and any of the rest.
    const Row seen = ofOutputs_ / std::max(ofOutputs_.sum(), 1e-30F);
    statistics.outputSensitivities = static_cast<float>(lookups_) * (0.7F * seen + 0.3F / layer.outputs).transpose();
  } else {
    // All groups share one H, which is that of the average one.
    const Column ofGroups =
        Eigen::Map<const Matrix>(inputPowers_.data(), layer.groups, inputPowers_.size() / layer.groups)
            .rowwise()
            .mean();
    Matrix powers = ofGroups.replicate(1, layer.outputs / layer.groups);
    const Column weighted = ofOutputs_.transpose() * Eigen::Map<Column>(powers.data(), layer.outputs);
    statistics.outputSensitivities = weighted * (ofOutputs_.sum() / std::max(weighted.sum(), 1e-30F));
    statistics.outputSensitivities += kLeastOutputWeight * statistics.outputSensitivities.mean();
  }
  if (feedbackColumns == 0 || layer.kind == Layer::Kind::Transposed) return statistics;
  const std::int64_t runs = (layer.depth + feedbackColumns - 1) / feedbackColumns;
  for (std::int64_t run = 0; run < runs; ++run) {
    throwIfStopped(calculator.stop());
    const std::int64_t first = layer.depth * run / runs;
    const std::int64_t columns = layer.depth * (run + 1) / runs - first;
    factorise(rows, mean, shrinkageFor(columns, weights), first, columns, statistics, calculator);
  }
  return statistics;
}

}  // namespace passlens::passes::quantize
