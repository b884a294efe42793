// Chooses the precisions for a goal. Estimates propose assignments, and only measured ones are accepted.
#pragma once

#include "engine/quantize/Workshop.h"

namespace passlens::engine::quantize {

/// Below this, a model counts as ruined, unless the user has asked for no more.
constexpr double kRuinedSqnr = 10;

/// The user's own measure of a model, such as its accuracy. Higher is better.
struct Metric {
  std::function<double(const Model&)> measure;
  double least = 0;
};

/// With none of these, the size is a little more than that of int8 weights throughout, unless that would harm the
/// model.
struct Goal {
  std::optional<std::uint64_t> mostBytes;
  std::optional<double> leastSqnr;
  std::optional<Metric> metric;

  bool isFaithfulEnough(const Candidate& candidate) const;
};

/// Within the size, the most faithful, and of those that are as good as that the quickest. With a least SQNR alone, the
/// smallest. With both, the quickest. If the goal cannot be met, the one that comes nearest.
/// With a metric, the smallest that passes, unless there is a size too.
/// With `start`, it keeps as much of that as it can, where it would otherwise be quick.
Candidate searchFor(const Workshop& workshop, const Goal& goal, const std::optional<Assignment>& start,
                    const Progress& progress, const std::stop_token& stop);

/// Good models of several sizes, the smallest first.
std::vector<Candidate> traceFrontier(const Workshop& workshop, const Progress& progress, const std::stop_token& stop);

/// How the candidate misses the goal, or is not fit to be used. Empty if it is fine.
std::vector<std::string> shortfallsOf(const Workshop& workshop, const Candidate& candidate, const Goal& goal);

}  // namespace passlens::engine::quantize
