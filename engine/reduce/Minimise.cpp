// The needed members and the candidates always fail together. Each round lines the candidates up by their distance from
// the needed ones, and finds the shortest start of that line with which these fail. Its last member is then needed too,
// and all after it are not. The lengths tried are 0, 1, 2, 4, ..., so a fault among neighbours takes few trials, all
// of them small.
#include "engine/reduce/Minimise.h"

#include <algorithm>
#include <span>

namespace passlens::engine {
namespace {

Subset joined(Subset subset, std::span<const std::size_t> more) {
  subset.insert(subset.end(), more.begin(), more.end());
  std::ranges::sort(subset);
  return subset;
}

/// While nothing is known, halving shrinks the trials fastest.
Subset halved(Subset subset, const Search& search) {
  while (subset.size() > 1) {
    const auto middle = subset.begin() + std::ssize(subset) / 2;
    if (Subset front(subset.begin(), middle); search.fails(front)) {
      subset = std::move(front);
    } else if (Subset back(middle, subset.end()); search.fails(back)) {
      subset = std::move(back);
    } else {
      break;
    }
  }
  return subset;
}

/// The least length from `least` on that fails, given that `most` does.
template <class Fails>
std::size_t shortestFailing(std::size_t least, std::size_t most, Fails fails) {
  for (std::size_t step = 0, start = least; start + step < most; step = std::max<std::size_t>(1, 2 * step)) {
    if (fails(start + step)) {
      most = start + step;
    } else {
      least = start + step + 1;
    }
  }
  while (least < most) {
    const std::size_t middle = (least + most) / 2;
    if (fails(middle)) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return most;
}

/// A suspect may be innocent, and a later member may make an earlier one needless.
Subset withoutNeedless(Subset needed, const Search& search) {
  for (std::size_t tried = 0, at = 0; needed.size() > 1 && tried < needed.size();) {
    at %= needed.size();
    Subset rest = needed;
    rest.erase(rest.begin() + at);
    if (search.fails(rest)) {
      needed = std::move(rest);
      tried = 0;
    } else {
      ++at;
      ++tried;
    }
  }
  return needed;
}

}  // namespace

Subset minimise(const Subset& all, const Subset& suspects, const Search& search) {
  Subset needed = suspects;
  Subset line = suspects.empty() ? halved(all, search) : all;
  std::erase_if(line, [&](std::size_t member) { return std::ranges::binary_search(suspects, member); });
  const auto failsWith = [&](std::size_t length) {
    return search.fails(joined(needed, std::span(line).first(length)));
  };

  for (int fruitless = 0; !line.empty();) {
    if (!needed.empty()) {
      const std::vector<std::size_t> distances = search.distancesFrom(needed);
      std::ranges::stable_sort(line, {}, [&](std::size_t member) { return distances[member]; });
    }
    std::size_t length = line.size();
    if (needed.empty()) {
      length = shortestFailing(line.size() / 2 + 1, length, failsWith);  // The first half does not fail.
    } else if (fruitless < 2) {
      length = shortestFailing(0, length, failsWith);
    } else if (failsWith(length - 1)) {  // Where all seem to be needed, one trial each proves it.
      length = shortestFailing(0, length - 1, failsWith);
    }
    fruitless = length == line.size() ? fruitless + 1 : 0;
    if (length == 0) break;
    needed = joined(needed, std::span(line).subspan(length - 1, 1));
    line.resize(length - 1);
  }
  return withoutNeedless(std::move(needed), search);
}

}  // namespace passlens::engine
