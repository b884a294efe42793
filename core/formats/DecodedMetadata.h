// All that PassLens reads of a model's TFLITE_METADATA. Texts are printable, and cut to a length that suits a page.
#pragma once

#include <array>

#include "core/formats/ModelNotes.h"

namespace passlens {

/// Of one input or output of the first subgraph.
struct ArgNotes {
  enum class Content : std::uint8_t { Unknown, Feature, Picture, Boxes, Sound };

  std::string name;
  std::string description;
  Content content = Content::Unknown;
  std::optional<Normalisation> normalisation;
  std::optional<float> threshold;  ///< Of scores.
  std::string labelFile;
  /// A letter for each number of a box: left, top, right, bottom, the centre's x and y, width and height. May be empty.
  std::string boxOrder;
  bool boxesAreInPixels = false;
  std::uint32_t sampleRate = 0;
};

/// How a detector's raw outputs become boxes.
struct AnchorSet {
  struct Anchor {
    float x, y, width, height;  ///< As shares of the input's sides. The place is that of the centre.
  };

  std::vector<Anchor> anchors;
  std::array<float, 4> scales{1, 1, 1, 1};  ///< They divide the stored x, y, width and height.
  bool sizesAreLogarithms = true;
};

struct DecodedMetadata {
  struct Detector {
    AnchorSet anchors;
    int keypoints = 0;
    bool scoresAreLogits = false;
  };

  std::string name, description, version, author, license;
  std::vector<ArgNotes> inputs, outputs;  ///< One for each of the module's, whether or not the metadata tells of it.
  std::optional<Detector> detector;       ///< As MediaPipe's object detectors have it.
};

/// Metadata that is missing or corrupt says nothing, and it says nothing of any module but the first.
DecodedMetadata decodeMetadata(const Model& model, ModuleId module);

}  // namespace passlens
