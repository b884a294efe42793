// Non-max suppression, alone and as part of the detection post-processing.
#include "core/ops/shapes/Detection.h"

#include <cmath>
#include <queue>

#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

using shapes::DetectionOptions;

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
  Box upright() const {
    return {std::min(top, bottom), std::min(left, right), std::max(top, bottom), std::max(left, right)};
  }
};

/// Intersection over union.
float overlapOf(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

void clearOutputs(const OpCall& call) {
  for (const TensorRef& output : call.outputs) std::ranges::fill(output.bytes, std::byte{0});
}

struct Candidate {
  std::int32_t box;
  float score;
  std::int32_t comparedWith = 0;  ///< How many of the selected boxes have lowered its score.

  bool operator<(const Candidate& other) const { return score < other.score; }
};

void suppress(const OpCall& call, RunContext& context) {
  const bool soft = call.kind == OpKind::NonMaxSuppressionV5;
  const Box* boxes = call.input(0).data<Box>();
  const float overlapThreshold = *call.input(3).data<float>();
  const float scoreThreshold = *call.input(4).data<float>();
  const float sigma = soft ? *call.input(5).data<float>() : 0;
  clearOutputs(call);

  std::priority_queue<Candidate> queue;
  for (std::int32_t box = 0; box < call.input(1).count(); ++box) {
    if (const float score = call.input(1).data<float>()[box]; score > scoreThreshold) queue.push({box, score});
  }
  const std::int64_t most = std::min<std::int64_t>(call.output().count(), queue.size());
  auto* selected = call.output().data<std::int32_t>();
  std::int32_t& count = *call.outputs.back().data<std::int32_t>();
  while (count < most && !queue.empty()) {
    throwIfStopped(context.stopToken());
    Candidate next = queue.top();
    queue.pop();
    const float oldScore = next.score;
    bool dropped = false;
    for (std::int32_t i = count - 1; i >= next.comparedWith && !dropped && next.score > scoreThreshold; --i) {
      const float overlap = overlapOf(boxes[next.box].upright(), boxes[selected[i]].upright());
      dropped = overlap >= overlapThreshold;
      if (sigma > 0) next.score *= std::exp(static_cast<float>(-0.5 / sigma) * overlap * overlap);
    }
    if (dropped) continue;
    next.comparedWith = count;
    if (next.score == oldScore) {
      if (soft) call.output(1).data<float>()[count] = next.score;
      selected[count++] = next.box;
    }
    // LiteRT queues a selected box again too, which decides the order of equal scores.
    if (next.score > scoreThreshold) queue.push(next);
  }
}

std::vector<float> floatsOf(const TensorRef& tensor) {
  const numeric::Values<float> values = numeric::readReals(tensor);
  return {values.begin(), values.end()};
}

std::vector<Box> decodeBoxes(const OpCall& call, const DetectionOptions& options) {
  const std::vector<float> encodings = floatsOf(call.input(0));
  const std::vector<float> anchors = floatsOf(call.input(2));
  std::vector<Box> boxes(anchors.size() / 4);
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const float* code = &encodings[i * call.input(0).dim(2)];
    const float* anchor = &anchors[i * 4];
    const auto edges = [&](int axis, double centreScale, double sizeScale) {
      const auto centre = static_cast<float>(code[axis] / centreScale * anchor[axis + 2] + anchor[axis]);
      const auto half = static_cast<float>(0.5 * std::exp(code[axis + 2] / sizeScale) * anchor[axis + 2]);
      return std::pair(centre - half, centre + half);
    };
    std::tie(boxes[i].top, boxes[i].bottom) = edges(0, options.yScale, options.heightScale);
    std::tie(boxes[i].left, boxes[i].right) = edges(1, options.xScale, options.widthScale);
  }
  return boxes;
}

struct Detection {
  std::int64_t box;
  std::int64_t label;
  float score;
};

/// The first `most` in descending order of score, equal ones as they came. Scores that are NaN are dropped.
void keepBest(std::vector<Detection>& detections, std::size_t most = SIZE_MAX) {
  std::erase_if(detections, [](const Detection& detection) { return std::isnan(detection.score); });
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  detections.resize(std::min(most, detections.size()));
}

class Detector {
public:
  Detector(const OpCall& call, const DetectionOptions& options, const std::stop_token& stop)
      : options_(options),
        stop_(stop),
        boxes_(decodeBoxes(call, options)),
        scores_(floatsOf(call.input(1))),
        columns_(call.input(1).dim(2)) {}

  const Box& box(std::int64_t index) const { return boxes_[index]; }

  std::vector<Detection> suppressEachClass() const {
    std::vector<Detection> all;
    for (std::int64_t label = 0; label < options_.classes; ++label) {
      throwIfStopped(stop_);
      std::vector<Detection> candidates(boxes_.size());
      for (std::int64_t box = 0; box < std::ssize(boxes_); ++box) candidates[box] = detection(box, label);
      const std::vector<Detection> kept = survivors(std::move(candidates), options_.detectionsPerClass);
      all.insert(all.end(), kept.begin(), kept.end());
    }
    keepBest(all, options_.maxDetections);
    return all;
  }

  std::vector<Detection> suppressByBestClass() const {
    std::vector<Detection> candidates;
    for (std::int64_t box = 0; box < std::ssize(boxes_); ++box) {
      const float* row = scoresOf(box);
      candidates.push_back(detection(box, std::max_element(row, row + options_.classes) - row));
    }
    return survivors(std::move(candidates), options_.maxDetections);
  }

  std::vector<Detection> bestClasses(std::int64_t box) const {
    std::vector<Detection> classes(options_.classes);
    for (std::int64_t label = 0; label < options_.classes; ++label) classes[label] = detection(box, label);
    keepBest(classes, options_.classesPerDetection);
    return classes;
  }

private:
  /// The background columns come first.
  const float* scoresOf(std::int64_t box) const { return &scores_[(box + 1) * columns_ - options_.classes]; }
  Detection detection(std::int64_t box, std::int64_t label) const { return {box, label, scoresOf(box)[label]}; }

  std::vector<Detection> survivors(std::vector<Detection> candidates, std::int64_t most) const {
    std::erase_if(candidates, [&](const Detection& candidate) { return candidate.score < options_.scoreThreshold; });
    keepBest(candidates);
    std::vector<Detection> kept;
    for (const Detection& candidate : candidates) {
      throwIfStopped(stop_);
      const auto hides = [&](const Detection& better) {
        return overlapOf(boxes_[better.box], boxes_[candidate.box]) > options_.overlapThreshold;
      };
      if (std::ssize(kept) < most && std::ranges::none_of(kept, hides)) kept.push_back(candidate);
    }
    return kept;
  }

  DetectionOptions options_;
  const std::stop_token& stop_;
  std::vector<Box> boxes_;
  std::vector<float> scores_;
  std::int64_t columns_;
};

bool takesRealValues(const OpCall& call) {
  return hasTypes(call, "a", "f") && std::ranges::all_of(call.inputs, [](const TensorRef& input) {
           return isFloat(input.type) || input.isQuantized();
         });
}

void postProcess(const OpCall& call, RunContext& context) {
  const DetectionOptions options = shapes::detectionOptionsOf(call);
  const Detector detector(call, options, context.stopToken());
  clearOutputs(call);
  const auto emit = [&](std::int64_t position, const Detection& detection) {
    call.output(0).data<Box>()[position] = detector.box(detection.box);
    call.output(1).data<float>()[position] = static_cast<float>(detection.label);
    call.output(2).data<float>()[position] = detection.score;
  };

  const std::vector<Detection> found = options.regular ? detector.suppressEachClass() : detector.suppressByBestClass();
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (options.regular) {
      emit(i, found[i]);
      continue;
    }
    std::int64_t position = i * options.classesPerDetection;
    for (const Detection& detection : detector.bestClasses(found[i].box)) emit(position++, detection);
  }
  *call.output(3).data<float>() = static_cast<float>(found.size());
}

}  // namespace

void addDetection(KernelTable& table) {
  table.add(OpKind::NonMaxSuppressionV4, takes<"ffif", "j">, suppress);
  table.add(OpKind::NonMaxSuppressionV5, takes<"ffif", "jfj">, suppress);
  table.add(OpKind::DetectionPostProcess, takesRealValues, postProcess);
}

}  // namespace passlens::runtime::reference::structural
