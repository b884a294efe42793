#include <algorithm>
#include <array>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/answers/Decoders.h"

namespace passlens::engine {

Findings decodeKeypoints(const ModelOutputs& outputs, const Meaning& meaning) {
  const std::string& order = meaning.order;
  const std::size_t x = order.find('x');
  const std::size_t y = order.find('y');
  const std::size_t score = order.find('s');
  require(x != std::string::npos && y != std::string::npos, "the order {} needs an x and a y", quote(order));
  const OutputTable table = outputs.rowsOf(meaning.output, false);
  const std::int64_t numbers = table.rows() * table.columns();
  const auto needed = static_cast<std::int64_t>(meaning.points * order.size());
  require(needed > 0 && needed <= numbers, "output {} has {}, which are not {} of {} each", meaning.output,
          counted(numbers, "number"), counted(meaning.points, "point"), order.size());
  // A row that holds a whole pose may have more after it. Otherwise the poses follow each other.
  const std::int64_t stride = std::max(needed, table.columns());
  const auto at = [&](std::int64_t index) { return table.at(index / table.columns(), index % table.columns()); };
  const auto [width, height] = outputs.unitsOf(meaning.inPixels);

  Findings findings;
  for (std::int64_t start = 0; start + stride <= numbers; start += stride) {
    Pose pose;
    for (std::int64_t first = start; first < start + needed; first += std::ssize(order)) {
      Keypoint& point = pose.emplace_back(at(first + x) / width, at(first + y) / height);
      if (score != std::string::npos) point.score = squashed(at(first + score), meaning.squashing);
    }
    const auto isSure = [&](const Keypoint& point) { return point.reaches(meaning.threshold); };
    if (stride == numbers || std::ranges::any_of(pose, isSure)) findings.poses.push_back(std::move(pose));
  }
  return findings;
}

Findings decodeHeatmaps(const ModelOutputs& outputs, const Meaning& meaning) {
  const OutputTable maps = outputs.pixelsOf(meaning.output, meaning.channelsFirst);
  const PictureAxes axes = mapAxes(outputs.shape(meaning.output), meaning.channelsFirst);
  const std::optional<OutputTable> offsets =
      meaning.offsets ? std::optional(outputs.pixelsOf(*meaning.offsets, meaning.channelsFirst)) : std::nullopt;
  require(!offsets || (offsets->rows() == maps.rows() && offsets->columns() == 2 * maps.columns()),
          "the offsets need two maps for each heatmap, of the same size");
  const auto [width, height] = outputs.unitsOf(offsets.has_value());

  Pose pose;
  for (std::int64_t point = 0; point < axes.channels; ++point) {
    std::int64_t peak = 0;
    for (std::int64_t cell = 1; cell < maps.rows(); ++cell) {
      if (maps.at(cell, point) > maps.at(peak, point)) peak = cell;
    }
    const std::int64_t row = peak / axes.width;
    const std::int64_t column = peak % axes.width;
    Keypoint& found = pose.emplace_back((column + 0.5) / axes.width, (row + 0.5) / axes.height,
                                        squashed(maps.at(peak, point), meaning.squashing));
    if (!offsets) continue;
    // PoseNet's grid runs from edge to edge, and its offsets are in pixels: all those down, then all those across.
    found.x = column / std::max(axes.width - 1.0, 1.0) + offsets->at(peak, axes.channels + point) / width;
    found.y = row / std::max(axes.height - 1.0, 1.0) + offsets->at(peak, point) / height;
  }
  return {.poses = {std::move(pose)}};
}

std::string_view keypointName(std::size_t points, std::size_t index) {
  constexpr auto kBody = std::to_array<std::string_view>(
      {"nose", "left eye", "right eye", "left ear", "right ear", "left shoulder", "right shoulder", "left elbow",
       "right elbow", "left wrist", "right wrist", "left hip", "right hip", "left knee", "right knee", "left ankle",
       "right ankle"});
  return points == kBody.size() ? kBody.at(index) : "";
}

std::span<const std::pair<int, int>> bonesOf(std::size_t points) {
  using Bones = std::vector<std::pair<int, int>>;
  static const Bones kBody{{0, 1},  {0, 2},  {1, 3},  {2, 4},   {5, 6},   {5, 7},   {7, 9},   {6, 8},
                           {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};
  // The wrist, and then four points for each finger.
  static const Bones kHand = [] {
    Bones bones;
    for (int point = 1; point <= 20; ++point) bones.emplace_back(point % 4 == 1 ? 0 : point - 1, point);
    return bones;
  }();
  if (points == 17) return kBody;
  return points == 21 ? std::span(kHand) : std::span<const std::pair<int, int>>();
}

}  // namespace passlens::engine
