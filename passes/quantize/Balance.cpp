#include "passes/quantize/Balance.h"

namespace passlens::passes::quantize {
namespace {

constexpr int kBalancingRounds = 8;
/// Larger factors would trust the statistics of a channel that was nearly always 0.
constexpr float kMostFactor = 64;

Row stretchOf(const RoundedRows& term, const Row& factors) { return term.areWeights ? factors : factors.inverse(); }

/// Adds how much the error would fall, and how much it would rise, as each factor grows. For this a row's largest
/// magnitude is taken as its 8-norm, so that channels which are nearly the largest have a share in it too.
void addSlopes(const RoundedRows& term, const Row& factors, Row& falls, Row& rises) {
  const Row stretch = stretchOf(term, factors);
  Row ofSteps = Row::Zero(factors.size());
  Row powers;
  for (std::int64_t row = 0; row < term.magnitudes.rows(); ++row) {
    powers = term.magnitudes.row(row) * stretch;
    const float peak = powers.maxCoeff();
    if (!(peak > 0)) continue;
    // The floor keeps the powers from becoming subnormal, which is slow.
    powers = (powers * (1 / peak)).max(0.01F).square().square().square();
    ofSteps += powers * (term.rowWeights[row] * peak * peak / powers.sum());
  }
  const Row ofChannels = term.channelWeights / stretch.square();
  (term.areWeights ? rises : falls) += ofSteps * ofChannels.sum();
  (term.areWeights ? falls : rises) += ofChannels * ofSteps.sum();
}

}  // namespace

double RoundedRows::errorWith(const Row& factors) const {
  const Row stretch = stretchOf(*this, factors);
  double ofSteps = 0;
  for (std::int64_t row = 0; row < magnitudes.rows(); ++row)
    ofSteps += rowWeights[row] * std::pow(1.0 * (magnitudes.row(row) * stretch).maxCoeff(), 2);
  return ofSteps * (channelWeights / stretch.square()).sum();
}

double errorWith(std::span<const RoundedRows> terms, const Row& factors) {
  double error = 0;
  for (const RoundedRows& term : terms) error += term.errorWith(factors);
  return error;
}

Row balancingFactors(std::span<const RoundedRows> terms) {
  Row factors = Row::Ones(terms.front().magnitudes.cols());
  for (int round = 0; round < kBalancingRounds; ++round) {
    Row falls = Row::Zero(factors.size());
    Row rises = falls;
    for (const RoundedRows& term : terms) addSlopes(term, factors, falls, rises);
    const float least = 1e-12F * rises.mean();
    // With the 8-norm, the ratio of the two goes as the tenth power of a factor.
    Row next = factors * ((falls + least) / (rises + least)).pow(0.1F);
    next /= std::exp(next.log().mean());
    if (!next.allFinite()) break;
    factors = next.max(1 / kMostFactor).min(kMostFactor);
  }
  return factors;
}

}  // namespace passlens::passes::quantize
