// Finds good assignments by their estimated costs alone. Bytes and time get a price in error, which leaves one sum to
// make least, and the prices are then bisected until a limit is just met.
#pragma once

#include "engine/quantize/Choices.h"

namespace passlens::engine::quantize {

class Solver {
public:
  /// With `start`, leaving a node's precision there counts as far worse than any time that it saves.
  Solver(const Choices& choices, std::optional<Assignment> start, std::stop_token stop);

  /// The least error within so many bytes. The smallest one, if none fits.
  Assignment mostFaithful(double mostBytes) const;
  /// The quickest within both limits. The most faithful, if none has so little error.
  Assignment quickest(double mostBytes, double mostError) const;
  /// The smallest with at most that error. It gives up a few bytes for much time.
  Assignment smallest(double mostError) const;

private:
  /// Of a share of the float model's bytes, and of its time.
  struct Prices {
    double bytes, time;
  };

  double priceOf(const Cost& cost, const Prices& prices) const;
  double priceOf(std::size_t node, const Option& option, const Prices& prices) const;
  /// For each node, the type in which it must store its weights, if it shares them.
  std::vector<std::optional<ElementType>> sharedWeightTypes(const Prices& prices) const;
  Assignment cheapest(const Prices& prices) const;
  Assignment cheapestWithin(double mostBytes, double timePrice) const;
  void spendSpareBytes(Assignment& assignment, double mostBytes, double timePrice) const;

  const Choices& choices_;
  std::optional<Assignment> start_;
  std::stop_token stop_;
  double floatBytes_ = 1;
  /// Tensors that are not live at once share a slot in the search's state.
  std::vector<std::size_t> slots_, lastUsers_;
  std::size_t slotCount_ = 0;
};

}  // namespace passlens::engine::quantize
