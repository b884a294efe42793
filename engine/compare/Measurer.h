#pragma once

#include "engine/compare/Causes.h"

namespace passlens::engine::compare {

/// Runs the reference twice for each call: as it is, and with each paired tensor replaced by the tested side's.
class Measurer {
public:
  /// Gives the tested side's value of a tensor of its flow, for which the reference has this shape.
  using TestedValues = std::function<std::optional<Tensor>(int tensor, const Shape& shape)>;

  /// `mates` gives the tested side's tensor for each of the reference's. `tested` is null for a dump.
  Measurer(Runner& reference, const Runner* tested, std::size_t referenceSide, const std::vector<int>& mates,
           const runtime::Tolerance& tolerance);

  const std::vector<bool>& wantedOfTested() const { return wanted_[1]; }

  /// Gives the histograms' bins a good start.
  void expectRanges(std::span<const Glimpse> reference, std::span<const Glimpse> tested);

  /// Gives the reference's outputs.
  OutputValues measure(const std::vector<Tensor>& inputs, bool resetsState, const TestedValues& testedValues,
                       const std::stop_token& stop);

  /// All but the verdict and the outputs.
  Comparison finish() &&;

private:
  void describePairs();
  /// False if the tested value cannot stand in for the ideal one.
  bool add(int row, const Tensor& expected, const Tensor& ideal, const Tensor& found);
  void judgeOwnError(TensorComparison& tensor, const Tensor& ideal, const Tensor& found) const;

  Runner& reference_;
  const Runner* tested_;
  Runner follower_;
  runtime::Tolerance tolerance_;
  std::vector<int> rows_;                    ///< For each tensor of the reference's flow, its place in the result.
  std::array<std::vector<bool>, 2> wanted_;  ///< The paired tensors of each flow, reference first.
  std::vector<Evidence> evidence_;
  Comparison result_;
};

}  // namespace passlens::engine::compare
