#include "passes/quantize/Smoothing.h"

#include "core/ir/Queries.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Balance.h"

namespace passlens::passes::quantize {
namespace {

/// The error must fall to this share.
constexpr double kWorthwhileShare = 0.75;

std::optional<Row> findSmoothingFactors(const Calibration& calibration, const Module& module, ObjectId tensor,
                                        Precision precision) {
  std::vector<RoundedRows> terms;
  for (const EntityRef use : consumers(module, tensor)) {
    const InstrId instr = parent(module, use);
    const LayerStatistics* statistics = calibration.ofLayer({module.id(), instr});
    if (!statistics || statistics->typicalInputs.cols() != module[tensor].shape.back()) continue;
    const Operation product = matchOperation(module, instr).value();
    const std::optional<Tensor> weights = floatConstant(module, product.input(kWeightSlot));
    if (!weights || calibration.sharers.contains({module.id(), instr})) continue;
    // A block of 4-bit weights has a smaller peak than its row.
    const float weightSteps = precision == Precision::Int4 ? 11 : 127;
    terms.push_back({rowsOf(*weights, statistics->variances.size()).abs(),
                     statistics->outputSensitivities * roundingVariance(weightSteps), statistics->residualVariances,
                     true});
    // A row's range is seldom twice its peak.
    if (precision != Precision::Int8Weights) {
      terms.push_back({statistics->typicalInputs.abs(), statistics->typicalWeights * roundingVariance(170),
                       statistics->inputSensitivities});
    }
  }
  if (terms.empty()) return std::nullopt;
  const Row factors = balancingFactors(terms);
  const bool pays = errorWith(terms, factors) < kWorthwhileShare * errorWith(terms, Row::Ones(factors.size()));
  return pays ? std::optional(factors) : std::nullopt;
}

}  // namespace

const std::optional<Row>& smoothingFactorsFor(const Calibration& calibration, const Location& instr,
                                              Precision precision) {
  static const std::optional<Row> kNone;
  const LayerStatistics* statistics = calibration.ofLayer(instr);
  if (!statistics || isStatic(precision) || isFloat(weightType(precision))) return kNone;
  const Module& module = calibration.stage[instr.module];
  const Operation product = matchOperation(module, instr.entity.as<Instr>()).value();
  const Object& input = module[product.input(0)];
  if (calibration.sharers.contains(instr) || input.rank() == 0 ||
      input.shape.back() != statistics->typicalInputs.cols())
    return kNone;
  return calibration.smoothingFactors.get({{instr.module, product.input(0)}, precision}, [&] {
    return findSmoothingFactors(calibration, module, product.input(0), precision);
  });
}

Tensor smoothedWeights(const Tensor& weights, const Row& factors) {
  return tensorOf(weights.shape, rowsOf(weights, factors.size()).rowwise() * factors);
}

double dynamicRoundingError(const LayerStatistics& statistics, const std::optional<Row>& factors) {
  if (statistics.typicalInputs.size() == 0) return statistics.imageRoundingError;
  const Row divisors = factors.value_or(Row::Ones(statistics.typicalInputs.cols()));
  double squaredSteps = 0;
  for (std::int64_t row = 0; row < statistics.typicalInputs.rows(); ++row) {
    const Row values = statistics.typicalInputs.row(row) / divisors;
    const double step = Grid::covering({values.minCoeff(), values.maxCoeff()}, ElementType::Int8).step;
    squaredSteps += statistics.typicalWeights[row] * step * step;
  }
  return squaredSteps / 12 * (statistics.inputSensitivities * divisors.square()).sum();
}

std::optional<Row> smoothingSinceCalibration(const Calibration& calibration, const Module& module, InstrId instr) {
  const std::optional<Operation> before = matchOperation(calibration.stage[module.id()], instr);
  const ObjectId input = matchOperation(module, instr).value().input(0);
  const std::optional<Producer> source = before && before->input(0) != input ? producerOf(module, input) : std::nullopt;
  if (!source || source->operation.kind != OpKind::Mul || source->operation.input(0) != before->input(0))
    return std::nullopt;
  const std::optional<Tensor> inverses = floatConstant(module, source->operation.input(1));
  return inverses ? std::optional<Row>(elementsOf(*inverses).inverse()) : std::nullopt;
}

}  // namespace passlens::passes::quantize
