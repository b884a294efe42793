#pragma once

#include <vector>

namespace passlens {

/// A one-to-one match between two lists, such as the operators before and after a change. Items are named by index.
class Correspondence {
public:
  static constexpr int kNone = -1;

  Correspondence() = default;
  Correspondence(std::size_t countBefore, std::size_t countAfter)
      : after_(countBefore, kNone), before_(countAfter, kNone) {}

  int after(std::size_t before) const { return before < after_.size() ? after_[before] : kNone; }
  int before(std::size_t after) const { return after < before_.size() ? before_[after] : kNone; }
  /// In the order in which they were made.
  const std::vector<std::pair<int, int>>& pairs() const { return pairs_; }

  /// Does nothing, and gives false, unless both exist and are free.
  bool pair(std::size_t before, std::size_t after) {
    if (before >= after_.size() || after >= before_.size() || after_[before] != kNone || before_[after] != kNone)
      return false;
    pairs_.emplace_back(before, after);
    after_[before] = pairs_.back().second;
    before_[after] = pairs_.back().first;
    return true;
  }

private:
  std::vector<int> after_;
  std::vector<int> before_;
  std::vector<std::pair<int, int>> pairs_;
};

}  // namespace passlens
