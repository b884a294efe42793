#include "engine/answers/Grids.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

using Family = Meaning::Grids;

constexpr std::int64_t kAnchorsPerCell = 3;
/// YOLOv8 gives each edge's distance as 16 logits, one for each whole number of cells.
constexpr std::int64_t kDistanceBins = 16;

/// One output, as numbers for each cell of a grid.
struct GridPart {
  enum class Order : std::uint8_t { CellsFirst, ChannelsFirst, AnchorsFirst };

  std::size_t output = 0;
  std::int64_t rows = 0, columns = 0, channels = 0;
  Order order = Order::CellsFirst;
  bool hasAnchorAxis = false;

  std::int64_t offsetOf(std::int64_t cell, std::int64_t channel) const {
    if (order == Order::CellsFirst) return cell * channels + channel;
    if (order == Order::ChannelsFirst) return channel * rows * columns + cell;
    const std::int64_t each = channels / kAnchorsPerCell;
    return (channel / each * rows * columns + cell) * each + channel % each;
  }
};

/// Its boxes, and then its class scores if another output has those.
using GridParts = std::vector<GridPart>;

/// Each grid halves the one before it, rounding up.
bool isGridOver(const PictureAxes& picture, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t stride = 4; stride <= 512; stride *= 2) {
    if (rows == (picture.height + stride - 1) / stride && columns == (picture.width + stride - 1) / stride) return true;
  }
  return false;
}

std::optional<GridPart> gridPartOf(const ModelOutputs& outputs, std::size_t output, bool channelsFirst) {
  using enum GridPart::Order;
  const Shape& shape = outputs.shape(output);
  if (shape.size() < 4 || shape.size() > 5 || shape[0] != 1 || outputs.count(output) <= 0) return std::nullopt;
  const std::size_t first = channelsFirst ? 2 : 1;
  const bool hasAnchorAxis = shape.size() == 5;
  if (!isGridOver(*outputs.picture(), shape[first], shape[first + 1]) ||
      (hasAnchorAxis && shape[channelsFirst ? 1 : 3] != kAnchorsPerCell)) {
    return std::nullopt;
  }
  return GridPart{output,
                  shape[first],
                  shape[first + 1],
                  outputs.count(output) / (shape[first] * shape[first + 1]),
                  !channelsFirst  ? CellsFirst
                  : hasAnchorAxis ? AnchorsFirst
                                  : ChannelsFirst,
                  hasAnchorAxis};
}

bool isWidthOfBoxes(std::int64_t channels) {
  return channels == 4 * kDistanceBins || channels == 4 * 6 || channels == 4 * 3 || channels == 4;
}

/// From the finest. Empty unless every output belongs to one, and all have one output or all have two.
std::vector<GridParts> gridsIn(const ModelOutputs& outputs) {
  if (!outputs.picture()) return {};
  for (const bool channelsFirst : {false, true}) {
    std::map<std::int64_t, GridParts, std::greater<>> byCells;
    std::size_t found = 0;
    for (; found < outputs.size(); ++found) {
      const std::optional<GridPart> part = gridPartOf(outputs, found, channelsFirst);
      if (!part) break;
      byCells[part->rows * part->columns].push_back(*part);
    }
    if (found < outputs.size() || byCells.empty()) continue;
    std::vector<GridParts> grids;
    for (auto& [cells, parts] : byCells) {
      if (parts.size() > 2 || parts.size() * byCells.size() != found) return {};
      // Both may have the width of boxes, and the wider kinds of box are the commoner.
      const auto likeness = [](const GridPart& part) { return isWidthOfBoxes(part.channels) ? part.channels : 0; };
      std::ranges::stable_sort(parts, std::greater(), likeness);
      grids.push_back(std::move(parts));
    }
    return grids;
  }
  return {};
}

/// How a family lays out the numbers of one cell.
struct CellLayout {
  std::int64_t boxes = 1;
  std::int64_t boxWidth = 4;  ///< The numbers of a box, without its scores.
  std::int64_t scores = 0;    ///< Of a box, with its objectness if it has one.
  bool hasObjectness = false;

  std::int64_t classes() const { return scores - hasObjectness; }
};

/// Nothing if the channels do not divide in that way.
std::optional<CellLayout> cellLayoutOf(const GridParts& parts, Family family) {
  const bool isSplit = parts.size() == 2;
  const std::int64_t channels = parts[0].channels;
  CellLayout layout{.hasObjectness = family != Family::YoloV8 && family != Family::Ssd};
  if (family == Family::YoloV3 || family == Family::YoloV5) layout.boxes = kAnchorsPerCell;
  if (family == Family::Ssd) layout.boxes = std::max<std::int64_t>(channels / 4, 1);
  if (family == Family::YoloV8 && channels >= 4 * kDistanceBins) layout.boxWidth = 4 * kDistanceBins;
  layout.scores = isSplit ? parts[1].channels / layout.boxes : channels / layout.boxes - layout.boxWidth;
  const bool divides =
      parts.back().channels % layout.boxes == 0 && (!isSplit || channels == layout.boxes * layout.boxWidth);
  return divides && layout.classes() > 0 ? std::optional(layout) : std::nullopt;
}

/// The numbers of one grid's boxes.
class GridReader {
public:
  GridReader(const ModelOutputs& outputs, const GridParts& parts, Family family)
      : parts_(parts), boxes_(outputs.elementsOf(parts[0].output)), scores_(outputs.elementsOf(parts.back().output)) {
    const std::optional<CellLayout> layout = cellLayoutOf(parts, family);
    require(layout.has_value(), "output {} has {}, which do not divide into that family's boxes and scores",
            parts[0].output, counted(parts[0].channels, "channel"));
    layout_ = *layout;
  }

  const GridPart& grid() const { return parts_[0]; }
  const CellLayout& layout() const { return layout_; }
  std::int64_t boxCount() const { return grid().rows * grid().columns * layout_.boxes; }

  double number(std::int64_t box, std::int64_t place) const { return at(boxes_, parts_[0], box, place); }
  double score(std::int64_t box, std::int64_t place) const {
    return at(scores_, parts_.back(), box, place + (parts_.size() == 1 ? layout_.boxWidth : 0));
  }

private:
  double at(const OutputTable& values, const GridPart& part, std::int64_t box, std::int64_t place) const {
    return values.at(0,
                     part.offsetOf(box / layout_.boxes, box % layout_.boxes * (part.channels / layout_.boxes) + place));
  }

  GridParts parts_;
  OutputTable boxes_, scores_;  ///< Each is one row.
  CellLayout layout_;
};

std::vector<GridReader> readersOfGrids(const ModelOutputs& outputs, Family family) {
  std::vector<GridReader> readers;
  for (const GridParts& parts : gridsIn(outputs)) {
    const GridReader& reader = readers.emplace_back(outputs, parts, family);
    require(reader.layout().classes() == readers[0].layout().classes(), "its grids have different numbers of classes");
  }
  require(!readers.empty(), "they are not one or two outputs for each of some grids over a picture");
  return readers;
}

/// A width and a height in pixels for each box of a cell, from the finest grid.
std::vector<double> anchorSizes(const std::string& source, std::size_t grids) {
  const std::size_t count = 2 * kAnchorsPerCell * grids;
  if (source.ends_with(".npy")) {
    const Tensor array = readNpy(readFile(source));
    require(isNumeric(array.type) && array.count() == count,
            "{} is {}, but {} need {} rows of a width and a height in pixels", printable(source), specText(array),
            counted(grids, "grid"), count / 2);
    return realValues(array);
  }
  require(source == "none", "the anchors of these grids are none, for the usual ones, or a .npy file");
  // Those for COCO, which most retrained models keep.
  if (grids == 2) return {10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319};
  require(grids == 3, "{} have no usual anchors; give them in a .npy file", counted(grids, "grid"));
  return {10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326};
}

/// In cells, from the middle of the box's own.
double edgeDistance(const GridReader& reader, std::int64_t box, std::int64_t edge) {
  if (reader.layout().boxWidth == 4) return reader.number(box, edge);
  std::array<double, kDistanceBins> logits{};
  for (std::int64_t bin = 0; bin < kDistanceBins; ++bin) logits[bin] = reader.number(box, edge * kDistanceBins + bin);
  const double greatest = std::ranges::max(logits);
  double weighted = 0;
  double total = 0;
  for (std::int64_t bin = 0; bin < kDistanceBins; ++bin) {
    const double weight = std::exp(logits[bin] - greatest);
    weighted += bin * weight;
    total += weight;
  }
  return weighted / total;
}

/// The centre from the cell's near edge, and the size, both in cells. `axis` is 0 across and 1 down.
std::pair<double, double> spanInCells(const GridReader& reader, std::int64_t box, std::int64_t axis, double anchor,
                                      const Meaning& meaning) {
  if (meaning.grids == Family::YoloV8) {
    const double back = edgeDistance(reader, box, axis);
    const double forth = edgeDistance(reader, box, axis + 2);
    return {0.5 + (forth - back) / 2, back + forth};
  }
  const double place = reader.number(box, axis);
  const double size = reader.number(box, axis + 2);
  if (meaning.grids == Family::YoloX) return {place, std::exp(size)};
  if (meaning.grids == Family::YoloV3) return {squashed(place, meaning.squashing), std::exp(size) * anchor};
  return {2 * squashed(place, meaning.squashing) - 0.5, std::pow(2 * squashed(size, meaning.squashing), 2) * anchor};
}

/// x, y, width and height in shares. `anchors` are those of this grid, if its family has any.
void appendYoloBox(const GridReader& reader, std::int64_t box, std::span<const double> anchors,
                   const PictureAxes& picture, const Meaning& meaning, std::vector<float>& rows) {
  const GridPart& grid = reader.grid();
  const std::int64_t cell = box / reader.layout().boxes;
  std::array<float, 4> numbers{};
  for (const std::int64_t axis : {0, 1}) {
    const std::int64_t cells = axis == 0 ? grid.columns : grid.rows;
    const double stride = 1.0 * (axis == 0 ? picture.width : picture.height) / cells;
    const double anchor = anchors.empty() ? 0 : anchors[2 * (box % kAnchorsPerCell) + axis] / stride;
    const auto [centre, size] = spanInCells(reader, box, axis, anchor, meaning);
    const std::int64_t start = axis == 0 ? cell % grid.columns : cell / grid.columns;
    numbers[axis] = static_cast<float>((start + centre) / cells);
    numbers[axis + 2] = static_cast<float>(size / cells);
  }
  rows.insert(rows.end(), numbers.begin(), numbers.end());
}

Family familyOfJoinedGrids(const ModelOutputs& outputs, const std::vector<GridParts>& grids) {
  const GridPart& finest = grids[0][0];
  const std::int64_t channels = finest.channels;
  const auto isUsual = [&](Family family) {
    const std::optional<CellLayout> layout = cellLayoutOf(grids[0], family);
    return layout && (layout->classes() == 80 || layout->classes() == 20);
  };
  // Darknet's models come in these sizes, and only its tiny ones have two grids.
  const std::int64_t side = outputs.picture()->height;
  const Family anchored = grids.size() == 2 || side == 416 || side == 608 ? Family::YoloV3 : Family::YoloV5;
  if (finest.hasAnchorAxis) return anchored;
  for (const Family family : {anchored, Family::YoloX, Family::YoloV8}) {
    if (isUsual(family)) return family;
  }
  if (channels % 32 == 0) return Family::None;  // The features of a pyramid.
  // With anchors, one convolution gives all. The others have a branch for boxes and one for classes.
  if (outputs.head(finest.output).kind != OpKind::Concatenation) return anchored;
  return channels > 4 * kDistanceBins ? Family::YoloV8 : Family::YoloX;
}

}  // namespace

Family familyOfGrids(const ModelOutputs& outputs) {
  const std::vector<GridParts> grids = gridsIn(outputs);
  if (grids.size() < 2) return Family::None;
  const std::int64_t channels = grids[0][0].channels;
  const Family family = grids[0].size() == 1                             ? familyOfJoinedGrids(outputs, grids)
                        : channels == 4 || channels == 4 * kDistanceBins ? Family::YoloV8
                                                                         : Family::Ssd;
  const std::optional<CellLayout> first = cellLayoutOf(grids[0], family);
  const auto fits = [&](const GridParts& parts) {
    const std::optional<CellLayout> layout = cellLayoutOf(parts, family);
    return layout && layout->classes() == first->classes();
  };
  return first && std::ranges::all_of(grids, fits) ? family : Family::None;
}

std::pair<double, double> rangeOfGridScores(const ModelOutputs& outputs, const Meaning& meaning) {
  std::pair<double, double> range(INFINITY, -INFINITY);
  for (const GridReader& reader : readersOfGrids(outputs, meaning.grids)) {
    for (std::int64_t box = 0; box < reader.boxCount(); ++box)
      range = {std::min(range.first, reader.score(box, 0)), std::max(range.second, reader.score(box, 0))};
  }
  return range;
}

JoinedGrids joinGrids(const ModelOutputs& outputs, const Meaning& meaning) {
  const std::vector<GridReader> readers = readersOfGrids(outputs, meaning.grids);
  const bool isSsd = meaning.grids == Family::Ssd;
  const bool hasSizes = meaning.grids == Family::YoloV3 || meaning.grids == Family::YoloV5;
  const std::vector<double> sizes = hasSizes ? anchorSizes(meaning.anchors, readers.size()) : std::vector<double>();
  std::vector<float> rows;
  for (std::size_t grid = 0; grid < readers.size(); ++grid) {
    const GridReader& reader = readers[grid];
    const std::span<const double> anchors =
        hasSizes ? std::span(sizes).subspan(2 * kAnchorsPerCell * grid) : std::span<const double>();
    for (std::int64_t box = 0; box < reader.boxCount(); ++box) {
      if (isSsd) {
        for (std::int64_t place = 0; place < 4; ++place) rows.push_back(static_cast<float>(reader.number(box, place)));
      } else {
        appendYoloBox(reader, box, anchors, *outputs.picture(), meaning, rows);
      }
      for (std::int64_t place = 0; place < reader.layout().scores; ++place)
        rows.push_back(static_cast<float>(reader.score(box, place)));
    }
  }
  const CellLayout& layout = readers[0].layout();
  const std::int64_t width = 4 + layout.scores;
  return {makeTensor(ElementType::Float32, {std::ssize(rows) / width, width}, rows),
          {.kind = AnswerKind::Boxes,
           .output = meaning.output,
           .order = isSsd ? meaning.order : "xywh",
           .columns = layout.hasObjectness ? Meaning::Columns::Objectness : Meaning::Columns::Classes,
           .anchors = isSsd ? meaning.anchors : "none",
           .squashing = meaning.squashing,
           .background = meaning.background,
           .overlap = meaning.overlap,
           .threshold = meaning.threshold}};
}

}  // namespace passlens::engine
