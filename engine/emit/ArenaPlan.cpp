#include "engine/emit/ArenaPlan.h"

#include <cmath>
#include <numeric>

#include "core/support/Bytes.h"
#include "core/support/Error.h"

namespace passlens::engine::emitter {
namespace {

std::int64_t roomFor(std::int64_t bytes) { return static_cast<std::int64_t>(alignUp(bytes, kArenaAlignment)); }

/// Gives offsets to the storages of some segments. Those that overlap are one group, which is placed as a whole.
class Placer {
public:
  Placer(const Needs& needs, std::span<const Span> spans, std::vector<Segment> segments)
      : plan_{std::move(segments), std::vector<std::int64_t>(spans.size())}, pieces_(spans.size()) {
    std::vector<std::size_t> segmentOf;
    for (std::size_t i = 0; i < plan_.segments.size(); ++i)
      segmentOf.resize(segmentOf.size() + plan_.segments[i].count, i);
    for (std::size_t storage = 0; storage < spans.size(); ++storage) {
      if (spans[storage].first > spans[storage].last) continue;
      pieces_[storage] = {roomFor(needs.storages[storage].bytes), segmentOf[spans[storage].first],
                          segmentOf[spans[storage].last], storage};
    }
    for (const Segment& segment : plan_.segments) {
      for (const auto& [storage, ring] : segment.rings) pieces_[storage].bytes = roomFor(ring.bytes);
      if (!segment.overlap) continue;
      const Piece& operand = pieces_[segment.overlap->operand];
      pieces_[segment.overlap->result].group = operand.group;
      pieces_[segment.overlap->result].shift = operand.shift - segment.overlap->lead;
    }
  }

  /// The largest first. As in the planner of a run, the group that ends highest is then tried again at the front.
  ArenaPlan place() && {
    constexpr std::size_t kRetryBudget = 10'000;
    std::map<std::size_t, std::vector<std::size_t>> members;
    for (std::size_t storage = 0; storage < pieces_.size(); ++storage) {
      if (pieces_[storage].bytes > 0) members[pieces_[storage].group].push_back(storage);
    }
    std::vector<std::vector<std::size_t>> groups;
    groups.reserve(members.size());
    for (auto& [first, group] : members) groups.push_back(std::move(group));
    std::ranges::stable_sort(groups, std::greater(), [&](const std::vector<std::size_t>& group) {
      return pieces_[std::ranges::max(group, {}, [&](std::size_t storage) { return pieces_[storage].bytes; })].bytes;
    });
    plan_.bytes = groups.empty() ? 0 : INT64_MAX;
    for (std::size_t tries = groups.empty() ? 0 : std::clamp<std::size_t>(kRetryBudget / groups.size(), 1, 30);
         tries > 0; --tries) {
      live_.assign(plan_.segments.size(), {});
      offsets_.assign(pieces_.size(), 0);
      std::vector<std::int64_t> tops(groups.size());
      std::ranges::transform(groups, tops.begin(), [&](const auto& group) { return placeGroup(group); });
      const auto top = std::ranges::max_element(tops);
      if (*top < plan_.bytes) std::tie(plan_.offsets, plan_.bytes) = std::pair(offsets_, *top);
      const auto highest = groups.begin() + (top - tops.begin());
      std::rotate(groups.begin(), highest, highest + 1);
    }
    return std::move(plan_);
  }

private:
  struct Piece {
    std::int64_t bytes = 0;
    std::size_t first = 0, last = 0;  ///< Segments.
    std::size_t group = 0;
    std::int64_t shift = 0;  ///< From the group's first storage.
  };

  /// In the lowest gap that suits all its members. Returns where it ends.
  std::int64_t placeGroup(std::span<const std::size_t> group) {
    std::vector<std::pair<std::int64_t, std::int64_t>> taken;  // The group's offset may not lie strictly between these.
    std::int64_t offset = 0;
    for (const std::size_t storage : group) {
      const Piece& piece = pieces_[storage];
      offset = std::max(offset, -piece.shift);
      for (std::size_t segment = piece.first; segment <= piece.last; ++segment) {
        for (const std::size_t other : live_[segment]) {
          if (segment == std::max(piece.first, pieces_[other].first))
            taken.emplace_back(offsets_[other] - piece.shift - piece.bytes,
                               offsets_[other] + pieces_[other].bytes - piece.shift);
        }
      }
    }
    std::ranges::sort(taken);
    for (const auto& [below, above] : taken) {
      if (offset > below) offset = std::max(offset, above);
    }
    std::int64_t top = 0;
    for (const std::size_t storage : group) {
      const Piece& piece = pieces_[storage];
      offsets_[storage] = offset + piece.shift;
      top = std::max(top, offsets_[storage] + piece.bytes);
      for (std::size_t segment = piece.first; segment <= piece.last; ++segment) live_[segment].push_back(storage);
    }
    return top;
  }

  ArenaPlan plan_;
  std::vector<Piece> pieces_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::vector<std::size_t>> live_;  ///< The placed storages of each segment.
};

/// Cuts the program into segments, by the bytes that are live in each.
class Cutter {
public:
  Cutter(const Needs& needs, std::span<const Span> spans, const std::stop_token& stop)
      : needs_(needs), spans_(spans), options_(needs.calls.size()) {
    const std::size_t calls = needs.calls.size();
    // The bytes that are born up to each call, and those that have died before it.
    std::vector<std::int64_t> born(calls + 1);
    std::vector<std::int64_t> dead(calls + 1);
    for (std::size_t storage = 0; storage < spans.size(); ++storage) {
      if (spans[storage].first > spans[storage].last) continue;
      born[spans[storage].first] += roomFor(needs.storages[storage].bytes);
      dead[spans[storage].last + 1] += roomFor(needs.storages[storage].bytes);
    }
    std::partial_sum(born.begin(), born.end(), born.begin());
    std::partial_sum(dead.begin(), dead.end(), dead.begin());
    for (std::size_t first = 0; first < calls; ++first) {
      throwIfStopped(stop);
      for (std::size_t count = 1; count <= std::min(kMostStripMembers, calls - first); ++count) {
        if (count > 1 && (needs.calls[first].rows == 1 || needs.calls[first + count - 1].rows == 1)) break;
        const std::optional<Segment> segment = planSegment(needs, spans, first, count);
        if (!segment) break;
        std::int64_t bytes = born[first + count - 1] - dead[first];
        for (const auto& [storage, ring] : segment->rings)
          bytes += roomFor(ring.bytes) - roomFor(needs.storages[storage].bytes);
        options_[first].push_back({count, bytes});
        if (segment->overlap)
          options_[first].push_back({count, bytes - segment->overlap->savedBytes, segment->overlap->lead});
      }
    }
  }

  /// The plainest segments whose peak is at most `slack` times the least possible. An overlap may lead by `mostLead`.
  std::vector<Segment> cut(double slack, std::int64_t mostLead) const {
    const auto isAllowed = [&](const Option& option) { return option.lead <= mostLead; };
    const std::size_t calls = options_.size();
    std::vector<std::int64_t> peaks(calls, INT64_MAX);
    peaks.push_back(0);
    for (std::size_t first = calls; first-- > 0;) {
      for (const Option& option : options_[first]) {
        if (isAllowed(option))
          peaks[first] = std::min(peaks[first], std::max(option.bytes, peaks[first + option.count]));
      }
    }
    std::vector<double> efforts(calls, INFINITY);
    efforts.push_back(0);
    std::vector<Option> chosen(calls);
    for (std::size_t first = calls; first-- > 0;) {
      for (const Option& option : options_[first]) {
        const double effort = efforts[first + option.count] + (option.count > 1 ? option.count : 0) +
                              (option.lead < 0    ? 0
                               : option.lead == 0 ? 0.1
                                                  : 3);
        if (!isAllowed(option) || static_cast<double>(option.bytes) > slack * static_cast<double>(peaks[0]) ||
            effort >= efforts[first])
          continue;
        efforts[first] = effort;
        chosen[first] = option;
      }
    }
    std::vector<Segment> segments;
    for (std::size_t first = 0; first < calls; first += chosen[first].count) {
      segments.push_back(planSegment(needs_, spans_, first, chosen[first].count).value());
      if (chosen[first].lead < 0) segments.back().overlap.reset();
    }
    return segments;
  }

private:
  struct Option {
    std::size_t count = 1;
    std::int64_t bytes = 0;
    std::int64_t lead = -1;  ///< Of its overlap, if it has one.
  };

  const Needs& needs_;
  std::span<const Span> spans_;
  std::vector<std::vector<Option>> options_;  ///< By their first call.
};

}  // namespace

ArenaPlan planArena(const Needs& needs, const std::stop_token& stop) {
  const std::vector<Span> spans = spansOf(needs);
  const Cutter cutter(needs, spans, stop);
  std::optional<ArenaPlan> best;
  // Overlaps tie storages together, which may leave gaps, so the least peak need not give the least arena.
  for (const std::int64_t mostLead : {std::int64_t{-1}, std::int64_t{0}, INT64_MAX}) {
    for (const double slack : {1.25, 1.1, 1.0}) {
      throwIfStopped(stop);
      ArenaPlan plan = Placer(needs, spans, cutter.cut(slack, mostLead)).place();
      if (!best || plan.bytes < best->bytes) best = std::move(plan);
    }
  }
  return *std::move(best);
}

}  // namespace passlens::engine::emitter
