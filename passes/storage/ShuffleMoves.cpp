#include "passes/storage/ShuffleMoves.h"

#include <algorithm>

namespace passlens::passes {
namespace {

struct Axis {
  std::int64_t extent = 1;
  std::int64_t into = 0;  ///< A stride, as is `from`.
  std::int64_t from = 0;
};

/// A move as its first elements and its axes, outermost first.
struct Walk {
  std::int64_t into = 0;
  std::int64_t from = 0;
  std::vector<Axis> axes;
};

std::vector<Axis> fewestAxes(std::vector<Axis> axes) {
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  std::stable_sort(axes.begin(), axes.end(),
                   [](const Axis& a, const Axis& b) { return std::abs(a.into) > std::abs(b.into); });
  std::vector<Axis> merged;
  for (Axis axis : axes) {
    if (!merged.empty() && merged.back().into == axis.into * axis.extent &&
        merged.back().from == axis.from * axis.extent) {
      axis.extent *= merged.back().extent;
      merged.pop_back();
    }
    merged.push_back(axis);
  }
  if (merged.empty()) merged.push_back({1, 1, 1});
  return merged;
}

std::optional<Walk> walkOf(const Shuffle::Move& move) {
  const std::optional<Layout::Strided> into = stridedForm(move.into, move.extents);
  const std::optional<Layout::Strided> from = stridedForm(move.from, move.extents);
  if (!into || !from || elementCount(move.extents) <= 0) return std::nullopt;
  std::vector<Axis> axes(move.extents.size());
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i] = {move.extents[i], into->strides[i], from->strides[i]};
  return Walk{into->offset, from->offset, fewestAxes(std::move(axes))};
}

Layout plainest(Layout::Strided strided, const Shape& shape) {
  return strided.offset == 0 && strided.strides == denseStrides(shape) ? Layout{} : Layout{std::move(strided)};
}

Shuffle::Move moveOf(const Walk& walk) {
  Shape extents;
  Layout::Strided into{walk.into};
  Layout::Strided from{walk.from};
  for (const Axis& axis : fewestAxes(walk.axes)) {
    extents.push_back(axis.extent);
    into.strides.push_back(axis.into);
    from.strides.push_back(axis.from);
  }
  return {extents, plainest(std::move(into), extents), plainest(std::move(from), extents)};
}

/// Whether each axis steps over all that the inner ones write, so that an element has one index.
bool nests(std::span<const Axis> axes) {
  std::int64_t reach = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->into <= reach) return false;
    reach += axis->into * (axis->extent - 1);
  }
  return true;
}

/// The indices of one of the writer's axes that the reader touches.
struct Touched {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

/// Restates an axis of the reader as steps along the writer's axes, splitting it where it runs on into the next.
bool follow(Axis read, std::span<const Axis> written, std::span<Touched> touched, std::vector<Axis>& result) {
  while (read.extent > 1 && read.from != 0) {
    const auto along =
        std::ranges::find_if(written, [&](const Axis& axis) { return axis.into <= std::abs(read.from); });
    if (along == written.end() || read.from % along->into != 0) return false;
    const std::int64_t step = read.from / along->into;
    const std::int64_t extent = std::min(read.extent, (along->extent - 1) / std::abs(step) + 1);
    if (extent == 1 || read.extent % extent != 0) return false;
    Touched& range = touched[along - written.begin()];
    (step < 0 ? range.lowest : range.highest) += step * (extent - 1);
    result.push_back({extent, read.into, step * along->from});
    read = {read.extent / extent, read.into * extent, read.from * extent};
  }
  result.push_back(read);
  return true;
}

}  // namespace

std::optional<Layout::Strided> stridedForm(const Layout& layout, const Shape& shape) {
  if (const auto* strided = std::get_if<Layout::Strided>(&layout.form)) return *strided;
  const std::int64_t first = layout.contiguousOffset(shape);
  return first < 0 ? std::nullopt : std::optional(Layout::Strided{first, denseStrides(shape)});
}

Layout shifted(const Layout& layout, const Shape& shape, std::int64_t offset) {
  if (offset == 0) return layout;
  Layout result = layout.isDense() ? Layout{Layout::Strided{0, denseStrides(shape)}} : layout;
  if (auto* strided = std::get_if<Layout::Strided>(&result.form)) {
    strided->offset += offset;
  } else {
    for (Run& run : std::get<Layout::Generic>(result.form).runs) run.offset += offset;
  }
  return result;
}

Shuffle::Move simplified(const Shuffle::Move& move) {
  const std::optional<Walk> walk = walkOf(move);
  return walk ? moveOf(*walk) : move;
}

Shuffle reshaping(const View& source, const View& result) {
  const Layout from = shifted({}, result.shape, source.layout.contiguousOffset(source.shape));
  return {source.bag, result.bag, {simplified({result.shape, result.layout, from})}};
}

std::optional<Stretch> stretchOf(const Shuffle& shuffle) {
  const std::optional<Walk> walk = shuffle.moves.size() == 1 ? walkOf(shuffle.moves[0]) : std::nullopt;
  if (!walk || walk->axes.size() > 1 || walk->axes[0].into != 1 || walk->axes[0].from != 1) return std::nullopt;
  return Stretch{walk->into, walk->from, walk->axes[0].extent};
}

bool isWorthThreads(const Shuffle::Move& move, ElementType type) {
  constexpr std::int64_t kLeastCycles = 16384;
  constexpr std::int64_t kRowBytesPerCycle = 16;
  const std::optional<Walk> walk = walkOf(move);
  const bool movesRows = walk && walk->axes.back().into == 1 && walk->axes.back().from == 1;
  const std::int64_t count = elementCount(move.extents);
  return (movesRows ? count * static_cast<std::int64_t>(bytesOf(type)) / kRowBytesPerCycle : count) >= kLeastCycles;
}

std::optional<Shuffle::Move> composed(const Shuffle::Move& first, const Shuffle::Move& second) {
  const std::optional<Walk> writer = walkOf(first);
  const std::optional<Walk> reader = walkOf(second);
  if (!writer || !reader || !nests(writer->axes) || reader->from < writer->into) return std::nullopt;

  Walk result{reader->into, writer->from};
  std::vector<Touched> touched;
  std::int64_t rest = reader->from - writer->into;
  for (const Axis& axis : writer->axes) {
    const std::int64_t index = rest / axis.into;
    if (index >= axis.extent) return std::nullopt;
    touched.push_back({index, index});
    result.from += index * axis.from;
    rest %= axis.into;
  }
  const auto follows = [&](const Axis& axis) { return follow(axis, writer->axes, touched, result.axes); };
  if (rest != 0 || !std::ranges::all_of(reader->axes, follows)) return std::nullopt;
  for (std::size_t i = 0; i < touched.size(); ++i) {
    if (touched[i].lowest < 0 || touched[i].highest >= writer->axes[i].extent) return std::nullopt;
  }
  return moveOf(result);
}

}  // namespace passlens::passes
