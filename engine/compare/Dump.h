// Tensors that another runtime wrote while it ran a model.
#pragma once

#include <filesystem>

#include "core/formats/Archive.h"
#include "engine/compare/TensorGraph.h"
#include "engine/verdict/Sides.h"

namespace passlens::engine::compare {

/// A .npz file, or a folder of .npy, .bin or .raw files. Each is named after its tensor: by the tensor's name, in which
/// punctuation may be replaced or lead to subfolders; by its index, as 7, tensor_7 or tensor_SUBGRAPH_7; or as input_0
/// or output_0.
class Dump {
public:
  /// Throws InvalidInput if it cannot be read or none of its entries names a tensor of the graph.
  Dump(const std::filesystem::path& path, const Side& side, const TensorGraph& graph);

  bool has(int tensor) const { return !entries_[tensor].empty(); }
  /// The entry's name, which is not printable.
  const std::string& entryOf(int tensor) const { return entries_[tensor]; }
  /// The entries that name no tensor of the model.
  const std::vector<std::string>& unknownEntries() const { return unknownEntries_; }

  /// Integers get the tensor's quantisation, and floats are real values. An array with its channels first is turned if
  /// `shape` has them last. Throws InvalidInput, naming the entry.
  Tensor read(int tensor, const Shape& shape) const;

private:
  std::vector<std::string> listEntries();

  std::filesystem::path path_;
  const TensorGraph& graph_;
  std::optional<ArchiveReader> archive_;
  std::vector<std::string> entries_;
  std::vector<std::string> unknownEntries_;
};

}  // namespace passlens::engine::compare
