#pragma once

#include "core/ir/Model.h"

namespace passlens {

struct ExportedFile {
  std::vector<Bytes> parts;          ///< The file is these, one after another. Large weights are not copied.
  std::vector<std::string> notices;  ///< What was left out.
};

/// Weights go after the FlatBuffer, as offset buffers, if they take more than this.
constexpr std::uint64_t kMostInlineWeights = std::uint64_t{3} << 29;

/// A verified stage as .tflite or .circle. Throws Unsupported, naming the obstacle, if the format cannot hold it.
ExportedFile exportModel(const Model& model, FileFormat format, std::uint64_t mostInlineWeights = kMostInlineWeights);

}  // namespace passlens
