#include "engine/session/SteadyProfile.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace passlens::engine {
namespace {

double medianTime(std::span<const double> times) {
  std::vector<double> sorted(times.begin(), times.end());
  std::ranges::sort(sorted);
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

/// Whether the later half of the runs took as long as the earlier half.
bool haveSettled(std::span<const double> totals) {
  constexpr std::size_t kFewestRuns = 7;
  constexpr std::size_t kMostRuns = 101;
  constexpr double kMostDrift = 0.02;
  if (totals.size() < kFewestRuns || totals.size() >= kMostRuns) return totals.size() >= kMostRuns;
  const double earlier = medianTime(totals.first(totals.size() / 2));
  return std::abs(medianTime(totals.last(totals.size() / 2)) - earlier) <= kMostDrift * earlier;
}

}  // namespace

int steadyProfile(RunResult& result, RunOptions options, const std::function<RunResult(const RunOptions&)>& measure,
                  std::chrono::milliseconds budget) {
  using Clock = std::chrono::steady_clock;
  const bool wasRepeated = std::exchange(options.repeat, 1) > 1;
  std::vector<InstrProfile>& rows = result.profile;
  std::vector<double> totals;
  std::vector<std::vector<double>> times(rows.size());
  const Clock::time_point start = Clock::now();
  const auto fitsAnother = [&] {
    const std::chrono::duration<double, std::milli> next(totals.empty() ? result.medianMilliseconds : totals.back());
    return Clock::now() - start + next <= budget;
  };
  while (!haveSettled(totals) && fitsAnother()) {
    const RunResult again = measure(options);
    // From a fresh state, a model that branches on its state may take another way.
    if (!std::ranges::equal(rows, again.profile, {}, &InstrProfile::instr, &InstrProfile::instr)) break;
    totals.push_back(again.medianMilliseconds);
    for (std::size_t row = 0; row < rows.size(); ++row) times[row].push_back(again.profile[row].milliseconds);
  }
  if (totals.empty()) return 1;

  if (!wasRepeated) result.medianMilliseconds = medianTime(totals);
  // A row follows those of the modules that it calls, so those move with it.
  double end = 0;
  for (std::size_t row = 0, firstCalled = 0; row < rows.size(); ++row) {
    rows[row].milliseconds = medianTime(times[row]);
    if (rows[row].instr.module != options.entry) continue;
    const double shift = end - rows[row].startMilliseconds;
    for (; firstCalled <= row; ++firstCalled) rows[firstCalled].startMilliseconds += shift;
    end += rows[row].milliseconds;
  }
  return static_cast<int>(totals.size());
}

}  // namespace passlens::engine
