#include "engine/emit/Strips.h"

#include "core/support/Bytes.h"

namespace passlens::engine::emitter {
namespace {

struct RowRange {
  std::int64_t first = 0, end = 0;
};

/// The rows of the operand that a call reads for one row of its result. They never move back.
RowRange rowsRead(const Use& use, std::int64_t row) {
  if (!use.window) return {row, row + 1};
  const loops::WindowAxis& axis = use.window->down;
  const std::int64_t image = row / axis.output * axis.input;
  const auto inside = [&](std::int64_t position) { return image + std::clamp<std::int64_t>(position, 0, axis.input); };
  const std::int64_t origin = row % axis.output * axis.stride - axis.padding;
  return {inside(origin), inside(origin + (axis.taps - 1) * axis.dilation + 1)};
}

/// Plays through the members' turns, each row when it is first needed, and notes what must be in memory meanwhile.
class StripSimulation {
public:
  StripSimulation(const Needs& needs, std::span<const Span> spans, std::size_t first, std::size_t count)
      : needs_(needs),
        spans_(spans),
        members_(std::span(needs.calls).subspan(first, count)),
        segment_{first, count},
        done_(count) {}

  std::optional<Segment> run() && {
    if (!linkMembers()) return std::nullopt;
    findRingsAndOverlaps();
    for (std::size_t member = members_.size(); member-- > 0;) {
      const bool isRing = members_.size() > 1 && segment_.rings.contains(members_[member].writes[0].storage);
      if (!isRing) advance(member, members_[member].rows);
    }
    for (auto& [storage, ring] : segment_.rings) {
      ring.rows = std::max<std::int64_t>(ring.rows, 1);
      ring.bytes = ring.rows * needs_.storages[storage].bytes / members_[writers_.at(storage)].rows;
    }
    for (Overlap& overlap : overlaps_) {
      overlap.lead = static_cast<std::int64_t>(alignUp(overlap.lead, kArenaAlignment));
      overlap.savedBytes = std::min(bytesOf(overlap.operand), bytesOf(overlap.result) - overlap.lead);
      if (overlap.savedBytes > (segment_.overlap ? segment_.overlap->savedBytes : 0)) segment_.overlap = overlap;
    }
    return std::move(segment_);
  }

private:
  struct Reader {
    std::size_t member;
    const Use* use;
  };

  std::int64_t bytesOf(std::size_t storage) const { return needs_.storages[storage].bytes; }
  bool isWhole(const Use& use) const { return use.bytes == bytesOf(use.storage); }

  /// False if a member reads the result of another in any other way than row by row.
  bool linkMembers() {
    for (std::size_t member = 0; member < members_.size(); ++member) {
      for (const Use& use : members_[member].reads) {
        readers_[use.storage].push_back({member, &use});
        const auto writer = writers_.find(use.storage);
        if (writer == writers_.end()) continue;
        const CallNeeds& source = members_[writer->second];
        if (use.rows != source.rows || !isWhole(use) || !isWhole(source.writes[0])) return false;
      }
      for (const Use& use : members_[member].writes) writers_[use.storage] = member;
    }
    return true;
  }

  bool endsHere(std::size_t storage) const {
    const Storage& about = needs_.storages[storage];
    return about.role == Storage::Role::Temporary && !about.isOutput &&
           spans_[storage].last < segment_.first + segment_.count;
  }

  void findRingsAndOverlaps() {
    for (const auto& [result, member] : writers_) {
      const CallNeeds& writer = members_[member];
      const bool isOwn = spans_[result].writers == 1 && spans_[result].first >= segment_.first &&
                         writer.writes.size() == 1 && isWhole(writer.writes[0]) &&
                         needs_.storages[result].role == Storage::Role::Temporary && !needs_.storages[result].isInput;
      if (!isOwn) continue;
      if (members_.size() > 1 && endsHere(result)) {
        segment_.rings[result];
        continue;
      }
      for (const auto& [operand, readers] : readers_) {
        if (endsHere(operand) && !writers_.contains(operand)) overlaps_.push_back({operand, result});
      }
    }
  }

  /// How many bytes from its start no reader needs any more, while `member` writes its next row.
  std::int64_t spentBytes(std::size_t storage, std::size_t member) const {
    std::int64_t spent = bytesOf(storage);
    const auto readers = readers_.find(storage);
    for (const auto& [reader, use] :
         readers == readers_.end() ? std::span<const Reader>() : std::span(readers->second)) {
      if (done_[reader] == members_[reader].rows) continue;
      if (use->rows == 0 || !isWhole(*use)) return 0;
      const RowRange rows = rowsRead(*use, done_[reader]);
      spent =
          std::min(spent, (reader == member && use->mayBeOverwritten ? rows.end : rows.first) * use->bytes / use->rows);
    }
    return spent;
  }

  bool isStillRead(std::size_t storage) const {
    return std::ranges::any_of(readers_.at(storage), [&](const Reader& reader) {
      return done_[reader.member] < members_[reader.member].rows;
    });
  }

  void advance(std::size_t member, std::int64_t end) {
    for (; done_[member] < end; ++done_[member]) {
      for (const Use& use : members_[member].reads) {
        const auto writer = writers_.find(use.storage);
        if (writer != writers_.end() && writer->second < member)
          advance(writer->second, rowsRead(use, done_[member]).end);
      }
      if (members_[member].writes.size() == 1) noteRow(member);
    }
  }

  void noteRow(std::size_t member) {
    if (segment_.turns.empty() || segment_.turns.back() >> member != 0) segment_.turns.push_back(0);
    segment_.turns.back() |= 1U << member;
    const Use& result = members_[member].writes[0];
    const std::int64_t rowBytes = result.bytes / members_[member].rows;
    if (const auto ring = segment_.rings.find(result.storage); ring != segment_.rings.end())
      ring->second.rows =
          std::max(ring->second.rows, done_[member] + 1 - spentBytes(result.storage, member) / rowBytes);
    for (Overlap& overlap : overlaps_) {
      if (overlap.result == result.storage && isStillRead(overlap.operand))
        overlap.lead = std::max(overlap.lead, (done_[member] + 1) * rowBytes - spentBytes(overlap.operand, member));
    }
  }

  const Needs& needs_;
  std::span<const Span> spans_;
  std::span<const CallNeeds> members_;
  Segment segment_;
  std::vector<std::int64_t> done_;  ///< Rows, for each member.
  std::map<std::size_t, std::size_t> writers_;
  std::map<std::size_t, std::vector<Reader>> readers_;
  std::vector<Overlap> overlaps_;
};

}  // namespace

std::vector<Span> spansOf(const Needs& needs) {
  std::vector<Span> spans(needs.storages.size());
  const auto touch = [&](std::size_t storage, std::size_t call) {
    spans[storage].first = std::min(spans[storage].first, call);
    spans[storage].last = std::max(spans[storage].last, call);
  };
  for (std::size_t call = 0; call < needs.calls.size(); ++call) {
    for (const Use& use : needs.calls[call].reads) touch(use.storage, call);
    for (const Use& use : needs.calls[call].writes) {
      touch(use.storage, call);
      ++spans[use.storage].writers;
    }
  }
  for (std::size_t storage = 0; storage < spans.size(); ++storage) {
    const bool isState = needs.storages[storage].role == Storage::Role::State;
    if (isState || needs.storages[storage].isInput) touch(storage, 0);
    if (isState || needs.storages[storage].isOutput) touch(storage, needs.calls.size() - 1);
  }
  return spans;
}

std::optional<Segment> planSegment(const Needs& needs, std::span<const Span> spans, std::size_t first,
                                   std::size_t count) {
  return StripSimulation(needs, spans, first, count).run();
}

}  // namespace passlens::engine::emitter
