#include "runtime/backends/cpu/Strips.h"

#include <cstring>
#include <numeric>
#include <utility>

#include "core/ir/FusedGroups.h"
#include "runtime/backends/cpu/LapTimer.h"

namespace passlens::runtime::cpu {
namespace {

/// What the links of one strip should write together, unless whole tiles take more.
constexpr std::int64_t kStripBytes = 128 << 10;
/// Spare room in a buffer that keeps rows for the next strip, so that they are seldom moved to its start.
constexpr std::int64_t kSpareBytes = 192 << 10;
/// A task of so many rows repays those that it computes a second time.
constexpr std::int64_t kRowsToOverlap = 28;
/// Each strip fetches or unpacks streamed weights again, and with so many rows that hardly counts.
constexpr std::int64_t kStreamedStripRows = 128;

/// Only addresses within the buffer are ever read or written through this one.
std::byte* shifted(std::byte* buffer, std::int64_t bytesBefore) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(buffer) - bytesBefore);
}

}  // namespace

StripRunner::StripRunner(ThreadPool& pool, std::vector<Link> links) : pool_(pool), links_(std::move(links)) {
  // Strips end where the rows of a link that streams weights do, or else of that with the fewest and largest pieces.
  const auto pieces = [](const Link& link) {
    return std::pair(!link.work.streamsWeights, static_cast<double>(link.work.rows) / link.work.multiple);
  };
  const RowWork& leader = std::ranges::min_element(links_, {}, pieces)->work;
  double cycles = 0;
  double bytes = 0;
  for (const Link& link : links_) {
    cycles += link.work.cycles;
    bytes += static_cast<double>(link.work.rows * link.rowBytes);
  }
  const auto fitting = static_cast<std::int64_t>(static_cast<double>(leader.rows) * kStripBytes / bytes);
  const std::int64_t stripRows = std::max(fitting / leader.multiple, std::int64_t{1}) * leader.multiple;
  const auto addTask = [&](std::int64_t first, std::int64_t end) {
    std::int64_t rows = stripRows;
    if (leader.streamsWeights) {
      // A short last strip would not repay its pass over the weights.
      const std::int64_t strips = std::max<std::int64_t>((end - first) / std::max(rows, kStreamedStripRows), 1);
      rows = divideUp(end - first, strips * leader.multiple) * leader.multiple;
    }
    tasks_.push_back(planTask(first, end, rows, leader.rows));
  };

  addTask(0, leader.rows);
  // More tasks even out the threads' loads, but each computes again the rows that it shares with the one before.
  const bool overlaps = sharesRows(tasks_.front());
  threads_ = static_cast<int>(std::clamp<std::int64_t>(leader.rows / (overlaps ? 2 : 1), 1, pool.threadsFor(cycles)));
  if (threads_ > 1) {
    const std::int64_t each =
        leader.rows / threads_ /
        (overlaps ? kRowsToOverlap : 2 * std::max(stripRows, leader.streamsWeights ? kLeastStreamedRows : 0));
    const std::int64_t count = threads_ * std::clamp<std::int64_t>(each, 1, 4);
    const std::int64_t unit = leader.rows >= 8 * count * leader.multiple ? leader.multiple : 1;
    const auto start = [&](std::int64_t task) {
      return task == count ? leader.rows : leader.rows * task / count / unit * unit;
    };
    tasks_.clear();
    for (std::int64_t task = 0; task < count; ++task) addTask(start(task), start(task + 1));
  }
  planRooms();
  pool.reserveScratch(threads_, threadBytes_);
}

/// For the part of the result from `first` up to `end`, were it cut into `ofRows`.
std::vector<StripRunner::Piece> StripRunner::planTask(std::int64_t first, std::int64_t end, std::int64_t stripRows,
                                                      std::int64_t ofRows) const {
  const std::int64_t common = std::gcd(links_.back().work.rows, ofRows);
  const auto resultRow = [&](std::int64_t row) { return row * (links_.back().work.rows / common) / (ofRows / common); };
  std::vector<Piece> pieces;
  std::vector<RowRange> done(links_.size());
  std::vector<RowRange> needs(links_.size());
  for (; first < end; first += stripRows) {
    std::ranges::transform(links_, needs.begin(), [](const Link& link) { return RowRange{link.work.rows, 0}; });
    needs.back() = {resultRow(first), resultRow(std::min(first + stripRows, end))};
    const std::size_t strip = pieces.size();
    pieces.resize(strip + links_.size());
    for (std::size_t index = links_.size(); index-- > 0;) {
      const Link& link = links_[index];
      RowRange rows{std::max(needs[index].first, done[index].end)};
      rows.end = std::max(rows.first, needs[index].end);
      rows.continues = done[index].first < done[index].end && done[index].end == rows.first;
      pieces[strip + index] = {rows, needs[index].first};
      if (rows.first < rows.end) done[index] = rows;
      if (rows.first == link.work.rows) continue;

      // A link with nothing to do just now still holds on to what its next row needs.
      for (const Link::Source& source : link.sources) {
        const ByteRange read =
            source.reach({rows.first * link.rowBytes, std::max(rows.end, rows.first + 1) * link.rowBytes});
        RowRange& need = needs[source.link];
        const std::int64_t rowBytes = links_[source.link].rowBytes;
        need.first = std::min(need.first, read.first / rowBytes);
        if (rows.first < rows.end) need.end = std::max(need.end, divideUp(read.end, rowBytes));
      }
    }
  }
  return pieces;
}

bool StripRunner::sharesRows(std::span<const Piece> task) const {
  return std::ranges::any_of(task, [](const Piece& piece) { return piece.firstKept < piece.rows.first; });
}

bool StripRunner::keepsRows(std::size_t link) const {
  for (const std::vector<Piece>& task : tasks_) {
    for (std::size_t at = link; at < task.size(); at += links_.size()) {
      if (sharesRows({&task[at], 1})) return true;
    }
  }
  return false;
}

std::optional<std::size_t> StripRunner::linkToOverwrite(std::size_t link) const {
  if (link + 1 == links_.size() || keepsRows(link)) return std::nullopt;
  for (const Link::Source& source : links_[link].sources) {
    const auto readsIt = [&](const Link& later) {
      return std::ranges::count(later.sources, source.link, &Link::Source::link) > 0;
    };
    if (source.mayBeOverwritten && !keepsRows(source.link) &&
        std::ranges::none_of(std::span(links_).subspan(link + 1), readsIt))
      return source.link;
  }
  return std::nullopt;
}

void StripRunner::planRooms() {
  rooms_.resize(links_.size());
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    Room& room = rooms_[index];
    room.overwrites = linkToOverwrite(index);
    if (index + 1 < links_.size() && !room.overwrites) {
      for (const std::vector<Piece>& task : tasks_) {
        for (std::size_t at = index; at < task.size(); at += links_.size())
          room.bufferRows = std::max(room.bufferRows, task[at].rows.end - task[at].firstKept);
      }
      if (keepsRows(index)) room.bufferRows = std::min(room.bufferRows + kSpareBytes / link.rowBytes, link.work.rows);
    }
    room.bufferAt = threadBytes_;
    room.scratchAt = room.bufferAt + scratchPart(room.bufferRows * link.rowBytes);
    threadBytes_ = room.scratchAt + scratchPart(static_cast<std::int64_t>(link.work.scratchBytes));
  }
}

void StripRunner::runTask(std::span<const Piece> task, std::byte* output, std::byte* scratch, Stop stop,
                          std::span<double> seconds) const {
  LapTimer timer(seconds);
  std::array<std::int64_t, kMostFused> firstHeld{};
  std::array<std::byte*, kMostFused> tensors{};
  tensors[links_.size() - 1] = output;
  for (std::size_t at = 0, index = 0; at < task.size(); ++at, index = index + 1 < links_.size() ? index + 1 : 0) {
    const auto& [rows, firstKept] = task[at];
    if (rows.first == rows.end) continue;
    const Link& link = links_[index];
    const Room& room = rooms_[index];
    if (room.overwrites) {
      tensors[index] = tensors[*room.overwrites];
    } else if (index + 1 < links_.size()) {
      std::byte* buffer = scratch + room.bufferAt;
      if (firstKept == rows.first || rows.end - firstHeld[index] > room.bufferRows) {
        if (firstKept < rows.first)
          std::memmove(buffer, tensors[index] + firstKept * link.rowBytes, (rows.first - firstKept) * link.rowBytes);
        firstHeld[index] = firstKept;
      }
      tensors[index] = shifted(buffer, firstHeld[index] * link.rowBytes);
    }

    std::array<std::byte*, kMostInputs> inputs{};
    std::ranges::copy(link.inputs, inputs.begin());
    for (const Link::Source& source : link.sources) inputs[source.slot] = tensors[source.link];
    link.work.run({inputs, tensors[index], scratch + room.scratchAt, stop}, rows);
    timer.chargeTo(index);
  }
}

void StripRunner::run(std::byte* output, std::byte* scratch, Stop stop, std::span<double> seconds) const {
  pool_.forEach(std::ssize(tasks_), threads_, [&](std::int64_t task, int thread) {
    runTask(tasks_[task], output, pool_.scratchOf(thread, scratch), stop, thread == 0 ? seconds : std::span<double>());
  });
}

}  // namespace passlens::runtime::cpu
