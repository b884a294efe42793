// The problem that the search solves: which precisions each operator could have, and what each would cost.
#pragma once

#include "engine/quantize/Recipe.h"
#include "passes/quantize/Estimates.h"

namespace passlens::engine::quantize {

struct Cost {
  double error = 0;  ///< As in Estimates.h.
  double bytes = 0;
  double time = 0;  ///< As a share of the float model's.

  Cost& operator+=(const Cost& other) { return *this = {error + other.error, bytes + other.bytes, time + other.time}; }
};

/// A tensor is held as float32, int16 or int8.
constexpr std::size_t kDomains = 3;
constexpr std::size_t domainOf(Precision precision) {
  return precision == Precision::Int8 ? 2 : precision == Precision::Int16 ? 1 : 0;
}

struct Option {
  Precision precision = Precision::Float32;
  Cost cost;
  bool isAllowed = true;  ///< Whether the search may take it. The user still can.
};

/// An operator, or else an input or output of a module, which has no instruction and one option.
struct Node {
  Location instr;
  std::vector<Option> options;             ///< The first of an operator's is float32.
  std::vector<std::size_t> reads, writes;  ///< Into Choices::conversions.
  bool isLayer = false;

  const Option* find(Precision precision) const;
};

/// By node.
using Assignment = std::vector<Precision>;

struct Choices {
  Model stage;
  KernelSet target = KernelSet::Litert;
  double macs = 0;          ///< Of one run of each module.
  std::vector<Node> nodes;  ///< In the order in which they run.
  /// For each tensor, the cost of converting it into each domain, which all readers in that domain share.
  std::vector<std::array<Cost, kDomains>> conversions;
  /// Nodes that have the same weights, and must store them alike. Only the first counts their bytes.
  std::vector<std::vector<std::size_t>> sharers;

  Cost costOf(const Assignment& assignment) const;
  /// The precisions that a later stage has noted on the operators.
  Assignment assignedIn(const Model& marked) const;
  /// What a single rule for all operators would give.
  Assignment uniform(Precision precision) const;
  /// The precision that most layers have.
  Precision usualPrecision(const Assignment& assignment) const;
  /// That precision for all, and then the exceptions.
  std::vector<Rule> rulesFor(const Assignment& assignment) const;
};

enum class Activations : std::uint8_t { Any, FloatsOnly, IntegersOnly };

/// `stage` is the end of the recipe's preparation, and the estimator has calibrated it.
Choices listChoices(const Model& stage, const passes::quantize::Estimator& estimator, const Recipe& recipe,
                    Activations activations, const std::stop_token& stop);

}  // namespace passlens::engine::quantize
