#include "engine/quantize/Solver.h"

#include <map>

#include "core/support/Error.h"

namespace passlens::engine::quantize {
namespace {

/// The least only breaks ties. The greatest outweighs any error.
constexpr double kLeastPrice = 1e-9;
constexpr double kGreatestPrice = 1e4;
constexpr int kBisections = 10;
/// So many partial assignments are kept at each node.
constexpr std::size_t kBeamWidth = 16;
/// Between models of the same fidelity, halving the float model's time is worth 2% of its size.
constexpr double kSizeWorthOfTime = 0.04;
/// In times of the float model.
constexpr double kDepartureTime = 10;

/// The assignment at the last price that passes, going from `passing` towards `failing`. That at `passing` if none
/// does.
template <class Solve, class Passes>
Assignment bisect(double passing, double failing, Solve solve, Passes passes) {
  if (Assignment extreme = solve(failing); passes(extreme)) return extreme;
  Assignment best = solve(passing);
  if (!passes(best)) return best;
  for (int step = 0; step < kBisections; ++step) {
    const double price = std::sqrt(passing * failing);
    Assignment tried = solve(price);
    const bool hasPassed = passes(tried);
    (hasPassed ? passing : failing) = price;
    if (hasPassed) best = std::move(tried);
  }
  return best;
}

/// The best way found to the nodes so far, for one state of the live tensors.
struct PartialAssignment {
  std::string heldIn;  ///< For each slot, a bit for each domain in which its tensor is held.
  double price = 0;
  std::uint8_t previous = 0;
  Precision precision = Precision::Float32;
};

}  // namespace

Solver::Solver(const Choices& choices, std::optional<Assignment> start, std::stop_token stop)
    : choices_(choices),
      start_(std::move(start)),
      stop_(std::move(stop)),
      slots_(choices.conversions.size(), SIZE_MAX),
      lastUsers_(choices.conversions.size()) {
  const auto forEachTensor = [&](std::size_t node, auto visit) {
    std::ranges::for_each(choices.nodes[node].reads, visit);
    std::ranges::for_each(choices.nodes[node].writes, visit);
  };
  for (std::size_t node = 0; node < choices.nodes.size(); ++node) {
    floatBytes_ += choices.nodes[node].options.front().cost.bytes;
    forEachTensor(node, [&](std::size_t tensor) { lastUsers_[tensor] = node; });
  }
  std::set<std::size_t> free;
  for (std::size_t node = 0; node < choices.nodes.size(); ++node) {
    forEachTensor(node, [&](std::size_t tensor) {
      if (slots_[tensor] == SIZE_MAX) slots_[tensor] = free.empty() ? slotCount_++ : free.extract(free.begin()).value();
    });
    forEachTensor(node, [&](std::size_t tensor) {
      if (lastUsers_[tensor] == node) free.insert(slots_[tensor]);
    });
  }
}

double Solver::priceOf(const Cost& cost, const Prices& prices) const {
  return cost.error + prices.bytes * cost.bytes / floatBytes_ + prices.time * cost.time;
}

double Solver::priceOf(std::size_t node, const Option& option, const Prices& prices) const {
  const bool departs = start_ && (*start_)[node] != option.precision;
  return option.isAllowed ? priceOf(option.cost, prices) + (departs ? prices.time * kDepartureTime : 0) : INFINITY;
}

std::vector<std::optional<ElementType>> Solver::sharedWeightTypes(const Prices& prices) const {
  std::vector<std::optional<ElementType>> types(choices_.nodes.size());
  for (const std::vector<std::size_t>& sharers : choices_.sharers) {
    double least = INFINITY;
    for (const ElementType type : {ElementType::Float32, ElementType::Float16, ElementType::Int8, ElementType::Int4}) {
      double sum = 0;
      for (const std::size_t node : sharers) {
        double ofNode = INFINITY;
        for (const Option& option : choices_.nodes[node].options) {
          if (weightType(option.precision) == type) ofNode = std::min(ofNode, priceOf(node, option, prices));
        }
        sum += ofNode;
      }
      if (sum >= least) continue;
      least = sum;
      for (const std::size_t node : sharers) types[node] = type;
    }
  }
  return types;
}

// A conversion costs something only where neighbours differ, so this is a beam search through the program.
Assignment Solver::cheapest(const Prices& prices) const {
  throwIfStopped(stop_);
  const std::vector<std::optional<ElementType>> sharedTypes = sharedWeightTypes(prices);
  std::vector<std::vector<std::pair<std::uint8_t, Precision>>> trail;
  std::vector<PartialAssignment> beam{{std::string(slotCount_, 0)}};
  std::vector<PartialAssignment> next;
  for (std::size_t index = 0; index < choices_.nodes.size(); ++index) {
    const Node& node = choices_.nodes[index];
    std::array<std::pair<double, Precision>, kDomains> bestIn;
    bestIn.fill({INFINITY, Precision::Float32});
    for (const Option& option : node.options) {
      if (sharedTypes[index] && weightType(option.precision) != sharedTypes[index]) continue;
      auto& best = bestIn[domainOf(option.precision)];
      best = std::min(best, {priceOf(index, option, prices), option.precision});
    }
    next.clear();
    for (std::size_t domain = 0; domain < kDomains; ++domain) {
      for (std::size_t from = 0; from < beam.size() && std::isfinite(bestIn[domain].first); ++from) {
        PartialAssignment step{beam[from].heldIn, beam[from].price + bestIn[domain].first,
                               static_cast<std::uint8_t>(from), bestIn[domain].second};
        const auto bit = static_cast<char>(1 << domain);
        for (const std::size_t tensor : node.reads) {
          char& held = step.heldIn[slots_[tensor]];
          if ((held & bit) == 0) step.price += priceOf(choices_.conversions[tensor][domain], prices);
          held = static_cast<char>(held | bit);
        }
        for (const std::vector<std::size_t>* tensors : {&node.reads, &node.writes}) {
          for (const std::size_t tensor : *tensors) {
            if (tensors == &node.writes || lastUsers_[tensor] == index)
              step.heldIn[slots_[tensor]] = lastUsers_[tensor] == index ? '\0' : bit;
          }
        }
        const auto same = std::ranges::find(next, step.heldIn, &PartialAssignment::heldIn);
        if (same == next.end()) {
          next.push_back(std::move(step));
        } else if (step.price < same->price) {
          *same = std::move(step);
        }
      }
    }
    std::ranges::stable_sort(next, {}, &PartialAssignment::price);
    next.resize(std::min(next.size(), kBeamWidth));
    std::swap(beam, next);
    auto& steps = trail.emplace_back();
    for (const PartialAssignment& each : beam) steps.emplace_back(each.previous, each.precision);
  }
  Assignment assignment(trail.size());
  for (std::size_t index = trail.size(), at = 0; index-- > 0;) std::tie(at, assignment[index]) = trail[index].at(at);
  return assignment;
}

// One large layer can keep the price of bytes from using up the limit.
void Solver::spendSpareBytes(Assignment& assignment, double mostBytes, double timePrice) const {
  std::vector<bool> isShared(assignment.size());
  for (const std::vector<std::size_t>& sharers : choices_.sharers) {
    for (const std::size_t node : sharers) isShared[node] = true;
  }
  const Prices prices{kLeastPrice, timePrice};
  std::multimap<double, std::pair<std::size_t, const Option*>, std::greater<>> byGainPerByte;
  for (std::size_t node = 0; node < assignment.size(); ++node) {
    const Option& now = *choices_.nodes[node].find(assignment[node]);
    for (const Option& option : choices_.nodes[node].options) {
      const double gain = priceOf(node, now, prices) - priceOf(node, option, prices);
      if (gain > 0 && !isShared[node] && domainOf(option.precision) == domainOf(now.precision))
        byGainPerByte.insert({gain / std::max(option.cost.bytes - now.cost.bytes, 1.0), {node, &option}});
    }
  }
  double spare = mostBytes - choices_.costOf(assignment).bytes;
  for (const auto& [gain, change] : byGainPerByte) {
    const auto [node, option] = change;
    const Option& now = *choices_.nodes[node].find(assignment[node]);
    if (option->cost.bytes - now.cost.bytes > spare || priceOf(node, *option, prices) >= priceOf(node, now, prices))
      continue;
    spare -= option->cost.bytes - now.cost.bytes;
    assignment[node] = option->precision;
  }
}

Assignment Solver::cheapestWithin(double mostBytes, double timePrice) const {
  Assignment assignment = bisect(
      kGreatestPrice * std::max(1.0, 1000 * timePrice), kLeastPrice,
      [&](double price) { return cheapest({price, timePrice}); },
      [&](const Assignment& tried) { return choices_.costOf(tried).bytes <= mostBytes; });
  spendSpareBytes(assignment, mostBytes, timePrice);
  return assignment;
}

Assignment Solver::mostFaithful(double mostBytes) const { return cheapestWithin(mostBytes, kLeastPrice); }

Assignment Solver::quickest(double mostBytes, double mostError) const {
  return bisect(
      kLeastPrice, 100 * mostError, [&](double price) { return cheapestWithin(mostBytes, price); },
      [&](const Assignment& tried) { return choices_.costOf(tried).error <= mostError; });
}

Assignment Solver::smallest(double mostError) const {
  return bisect(
      kLeastPrice, kGreatestPrice, [&](double price) { return cheapest({price, kSizeWorthOfTime * price}); },
      [&](const Assignment& tried) { return choices_.costOf(tried).error <= mostError; });
}

}  // namespace passlens::engine::quantize
