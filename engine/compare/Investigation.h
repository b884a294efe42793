// The search for the causes of one operator's own error. RangeCauses.cpp looks at its quantised range,
// OperatorCauses.cpp at its attributes and constants, and Causes.cpp at the rest.
#pragma once

#include <fmt/core.h>

#include "core/ir/Operation.h"
#include "engine/compare/Causes.h"

namespace passlens::engine::compare {

/// Healthy 8-bit quantisation gives about 35 dB, in tensors and in weights. Anything less needs an explanation.
constexpr double kHealthySqnr = 35;
constexpr double kPoorSqnr = 27;
constexpr double kNegligibleSqnr = 80;

/// Whether its own error is no more than rounding to its levels explains.
inline bool onlyRounds(const TensorComparison& tensor) {
  return tensor.step && tensor.own.maxError() <= 1.5 * *tensor.step;
}

/// A channel is starved if a scale that suits the widest channel leaves it only a few levels. If many are, says how
/// many.
std::optional<std::string> starvedChannels(std::vector<float> peaks, double step);

/// For each side, reference first: the place in the comparison of each tensor of its graph, or -1.
using RowsByTensor = std::array<std::vector<int>, 2>;

/// Looks into one paired tensor.
class Investigation {
public:
  Investigation(Comparison& comparison, const Observations& observations, const RowsByTensor& rowOf, std::size_t row)
      : comparison_(comparison),
        observations_(observations),
        rowOf_(rowOf),
        tensor_(comparison.tensors[row]),
        evidence_(observations.evidence[row]),
        mainResult_(observations.reference.graph()[evidence_.mainResult[0]]) {}

  struct Finding {
    double rankingSqnr = 0;  ///< The own SQNR, raised where the operator is not at fault. Lower ranks first.
    std::optional<std::size_t> culprit;  ///< The row that is to blame in its place.
    std::vector<std::size_t> starved;    ///< The rows that suffer from the scale that this one makes them share.
  };

  Finding run();

private:
  enum class Constants { Unknown, Agree, Differ };

  void note(CauseKind kind, std::string text) { tensor_.causes.push_back({kind, std::move(text)}); }
  double noise() const { return tensor_.own.meanSquaredError(); }

  bool hasFixedScale() const;
  double rankingSqnr() const;
  std::vector<Range> operandRanges() const;
  void checkFloat16();
  void checkClipping();
  void checkLevels();
  void findStarvedOperands(double widest);
  void checkSharedScale();
  Constants checkOperator();
  void checkAttributes(const std::array<Operation, 2>& operations);
  void checkConstant(OpKind kind, std::size_t slot, const Tensor& expected, const Tensor& found);
  void checkBiasScale(Constants constants);
  void checkKeptScale();

  std::string name() const { return fmt::format("operator {}", tensor_.sites[0].index.value_or(0)); }

  /// The row of the one tensor that the tested operator reads, or -1.
  int operandRow() const { return rowOf_[1][observations_.tested->graph()[evidence_.mainResult[1]].operands.front()]; }
  bool operandIsSuspect() const { return operandRow() >= 0 && !comparison_.tensors[operandRow()].causes.empty(); }

  void blameOperand(std::string text);
  void checkRounding();
  void checkGainAndOffset();

  Comparison& comparison_;
  const Observations& observations_;
  const RowsByTensor& rowOf_;
  TensorComparison& tensor_;
  const Evidence& evidence_;
  const TensorNode& mainResult_;
  Finding finding_;
};

}  // namespace passlens::engine::compare
