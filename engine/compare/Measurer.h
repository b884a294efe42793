#pragma once

#include "engine/compare/Causes.h"

namespace passlens::engine::compare {

/// Runs the reference twice for each call: as it is, and with each paired tensor replaced by the tested side's.
class Measurer {
public:
  /// Gives the tested side's value of a tensor of its graph, for which the reference has this shape.
  using TestedValues = std::function<std::optional<Tensor>(int tensor, const Shape& shape)>;

  /// `counterparts` gives the tested side's tensor for each of the reference's. `tested` is null for a dump.
  Measurer(WatchedSide& reference, const WatchedSide* tested, std::size_t referenceSide,
           const std::vector<int>& counterparts, const runtime::Tolerance& tolerance);

  const std::vector<bool>& wantedOfTested() const { return wanted_[1]; }

  /// Sets the histograms' first bins from the ranges of a first run, so that they seldom have to widen.
  void expectRanges(std::span<const TensorSummary> reference, std::span<const TensorSummary> tested);

  /// For values that the tested side computed from the reference's operands, and not from its own.
  void assumeRightOperands() { replaysTestedOperands_ = false; }

  /// Gives the reference's outputs.
  OutputValues measure(const std::vector<Tensor>& inputs, bool resetsState, const TestedValues& testedValues,
                       const std::stop_token& stop);

  /// All but the verdict and the outputs.
  Comparison finish(bool isRecordedInFloat16 = false) &&;

private:
  void describePairs();
  /// Measures one pair. `ideal` is what the reference's operator made of the tested side's operands. False if `found`
  /// cannot replace it in the replay.
  bool add(int row, const Tensor& expected, const Tensor& ideal, const Tensor& found);
  void judgeOwnError(TensorComparison& tensor, const Tensor& ideal, const Tensor& found) const;

  WatchedSide& reference_;
  const WatchedSide* tested_;
  WatchedSide replay_;  ///< The reference again, which is given the tested side's operands.
  runtime::Tolerance tolerance_;
  bool replaysTestedOperands_ = true;
  std::vector<int> rows_;                    ///< For each tensor of the reference's graph, its place in the result.
  std::array<std::vector<bool>, 2> wanted_;  ///< The paired tensors of each graph, reference first.
  std::vector<Evidence> evidence_;
  Comparison result_;
};

}  // namespace passlens::engine::compare
