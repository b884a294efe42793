// Finds a small subset that still fails, in a number of trials that grows with the logarithm of the whole.
#pragma once

#include <functional>
#include <vector>

namespace passlens::engine {

/// Positions in some list, in ascending order.
using Subset = std::vector<std::size_t>;

struct Search {
  std::function<bool(const Subset&)> fails;
  /// How far each position is from a subset. The nearest are tried with it first.
  std::function<std::vector<std::size_t>(const Subset&)> distancesFrom;
};

/// A subset that fails, but no longer without any one of its members. `all` must fail, and is not tried again.
/// The search starts at the suspects, which need not be to blame.
Subset minimise(const Subset& all, const Subset& suspects, const Search& search);

}  // namespace passlens::engine
