// The post-processing of an SSD detector: boxes from anchors, and non-max suppression.
#pragma once

#include <cmath>

#include "runtime/loops/Unary.h"

namespace passlens::loops {

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
};

/// Intersection over union.
inline float overlapOf(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

/// Stored values, read as real ones.
template <class T>
struct Reals {
  const T* stored;
  Dequantizer dequantize;

  float operator[](Index at) const { return dequantize(stored[at]); }
};

struct Detection {
  std::int32_t box, label;
  float score;
};

struct DetectionResults {
  Box* boxes;
  float *labels, *scores, *count;
};

struct Detector {
  Index anchors, encodingLength, scoreColumns, classes;
  Index mostDetections, classesPerDetection, detectionsPerClass;
  bool suppressesEachClass;
  float scoreThreshold, overlapThreshold;
  float yScale, xScale, heightScale, widthScale;

  /// How many detections it needs room for, beside a box for each anchor.
  constexpr Index room() const { return anchors + (suppressesEachClass ? mostDetections : classes); }

  template <class Encodings, class Anchors>
  void decode(const Encodings& encodings, const Anchors& centres, Box* boxes) const {
    for (Index i = 0; i < anchors; ++i) {
      const auto setEdges = [&](Index axis, double centreScale, double sizeScale, float& low, float& high) {
        const double size = centres[4 * i + axis + 2];
        const double shift = encodings[i * encodingLength + axis];
        const double growth = encodings[i * encodingLength + axis + 2];
        const auto centre = static_cast<float>(shift / centreScale * size + double{centres[4 * i + axis]});
        const auto half = static_cast<float>(0.5 * std::exp(growth / sizeScale) * size);
        low = centre - half;
        high = centre + half;
      };
      setEdges(0, yScale, heightScale, boxes[i].top, boxes[i].bottom);
      setEdges(1, xScale, widthScale, boxes[i].left, boxes[i].right);
    }
  }

  /// In descending order of score. Equal ones go by box, or first by label.
  static void sort(Detection* detections, Index count, bool byLabel) {
    std::sort(detections, detections + count, [=](const Detection& a, const Detection& b) {
      if (a.score != b.score) return a.score > b.score;
      return byLabel && a.label != b.label ? a.label < b.label : a.box < b.box;
    });
  }

  /// Leaves at the front those of candidateOf(box) that no better one hides, and returns how many.
  template <class Candidate, class Poll>
  Index suppress(const Box* boxes, Index most, const Candidate& candidateOf, Detection* kept, const Poll& poll) const {
    Index candidates = 0;
    for (Index box = 0; box < anchors; ++box) {
      const Detection candidate = candidateOf(box);
      if (!std::isnan(candidate.score) && !(candidate.score < scoreThreshold)) kept[candidates++] = candidate;
    }
    sort(kept, candidates, false);
    Index count = 0;
    for (Index i = 0; i < candidates && count < most; ++i) {
      poll();
      const auto hides = [&](const Detection& better) {
        return overlapOf(boxes[better.box], boxes[kept[i].box]) > overlapThreshold;
      };
      if (std::none_of(kept, kept + count, hides)) kept[count++] = kept[i];
    }
    return count;
  }
};

/// The results must be zeros. poll() is called now and then.
template <class Encodings, class Scores, class Anchors, class Poll = void (*)()>
void detect(
    const Detector& detector, const Encodings& encodings, const Scores& scores, const Anchors& anchors, Box* boxes,
    Detection* room, const DetectionResults& results, const Poll& poll = [] {}) {
  detector.decode(encodings, anchors, boxes);
  const auto detection = [&](Index box, Index label) {
    // The background columns come first.
    return Detection{static_cast<std::int32_t>(box), static_cast<std::int32_t>(label),
                     scores[(box + 1) * detector.scoreColumns - detector.classes + label]};
  };
  const auto write = [&](Index position, const Detection& found) {
    results.boxes[position] = boxes[found.box];
    results.labels[position] = static_cast<float>(found.label);
    results.scores[position] = found.score;
  };

  Index count = 0;
  if (detector.suppressesEachClass) {
    for (Index label = 0; label < detector.classes; ++label) {
      poll();
      count += detector.suppress(
          boxes, detector.detectionsPerClass, [&](Index box) { return detection(box, label); }, room + count, poll);
      Detector::sort(room, count, true);
      count = std::min(count, detector.mostDetections);
    }
    for (Index i = 0; i < count; ++i) write(i, room[i]);
  } else {
    const auto bestOf = [&](Index box) {
      Detection best = detection(box, 0);
      for (Index label = 1; label < detector.classes; ++label) {
        if (const Detection other = detection(box, label); other.score > best.score) best = other;
      }
      return best;
    };
    count = detector.suppress(boxes, detector.mostDetections, bestOf, room, poll);
    for (Index i = 0; i < count; ++i) {
      Detection* classes = room + count;
      Index found = 0;
      for (Index label = 0; label < detector.classes; ++label) {
        classes[found] = detection(room[i].box, label);
        found += !std::isnan(classes[found].score);
      }
      Detector::sort(classes, found, true);
      for (Index rank = 0; rank < std::min(found, detector.classesPerDetection); ++rank)
        write(i * detector.classesPerDetection + rank, classes[rank]);
    }
  }
  *results.count = static_cast<float>(count);
}

}  // namespace passlens::loops
