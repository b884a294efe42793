// What a model has found in a picture. Places are shares of the picture's width and height, from its top left corner.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace passlens::engine {

struct Box {
  double left = 0, top = 0, right = 1, bottom = 1;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
};

struct Keypoint {
  double x = 0, y = 0;
  std::optional<double> score;

  bool reaches(double threshold) const { return !score || *score >= threshold; }
};

using Pose = std::vector<Keypoint>;

struct Detection {
  std::int64_t index = 0;  ///< Of its class.
  double score = 0;
  Box box;
  Pose points;
};

/// A class for each pixel.
struct Mask {
  static constexpr std::int32_t kNothing = -1;

  std::int64_t width = 0, height = 0;
  std::vector<std::int32_t> classes;  ///< Row by row. The background is kNothing.
  Box extent;                         ///< The part of the picture that it spans.
};

struct Findings {
  std::vector<Detection> detections;  ///< The best first.
  std::vector<Pose> poses;
  std::optional<Mask> mask;
  std::optional<std::int64_t> classCount;  ///< If the model tells.
  bool hasMoreDetections = false;          ///< Than are kept.
};

/// Empty unless so many points are COCO's 17 of a body.
std::string_view keypointName(std::size_t points, std::size_t index);
/// The pairs of points that are joined, for those of a body or the 21 of a hand.
std::span<const std::pair<int, int>> bonesOf(std::size_t points);

}  // namespace passlens::engine
