#pragma once

#include "core/ops/OpCall.h"

namespace passlens::shapes {

/// The options of TFLite_Detection_PostProcess.
struct DetectionOptions {
  std::int64_t maxDetections = 0, classesPerDetection = 0, detectionsPerClass = 0, classes = 0;
  bool regular = false;  ///< Suppress class by class.
  float scoreThreshold = 0, overlapThreshold = 0;
  float yScale = 0, xScale = 0, heightScale = 0, widthScale = 0;
};

/// Throws InvalidInput if they are missing or make no sense.
DetectionOptions detectionOptionsOf(const OpCall& call);

}  // namespace passlens::shapes
