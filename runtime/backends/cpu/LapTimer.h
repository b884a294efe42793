// Shares the time of a fused group among its members, for the profile.
#pragma once

#include <chrono>
#include <span>
#include <utility>

namespace passlens::runtime::cpu {

/// With no `seconds` to fill, it never reads the clock.
class LapTimer {
public:
  explicit LapTimer(std::span<double> seconds)
      : seconds_(seconds), lapStart_(seconds.empty() ? Clock::time_point() : Clock::now()) {}

  /// Adds the time since the last lap to that of this member.
  void chargeTo(std::size_t member) {
    if (seconds_.empty()) return;
    const Clock::time_point before = std::exchange(lapStart_, Clock::now());
    seconds_[member] += std::chrono::duration<double>(lapStart_ - before).count();
  }

private:
  using Clock = std::chrono::steady_clock;

  std::span<double> seconds_;
  Clock::time_point lapStart_;
};

}  // namespace passlens::runtime::cpu
