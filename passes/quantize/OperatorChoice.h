// Names some operators of a stage by what they were in the opened file, so that a recipe outlives other passes.
#pragma once

#include <set>

#include "core/ir/Model.h"

namespace passlens::passes::quantize {

/// An operator must fit all of the parts that are given.
struct OperatorChoice {
  std::string indices;  ///< In the file: "3 7-9". Those of another subgraph than the first are written "1:3".
  std::string kind;     ///< "Conv2D".
  std::string name;     ///< A part of the name of its first result.

  bool operator==(const OperatorChoice&) const = default;

  /// Throws InvalidInput if the indices or the kind make no sense, or if something is given and nothing fits it.
  std::vector<Location> operatorsIn(const Model& stage) const;
};

/// A subgraph, and an operator's index in it.
using FileIndex = std::pair<ModuleId, std::int32_t>;

/// An operator that passes made from several answers to the first of those, and to any other that is no operator's
/// first. Nothing if it came from none.
std::optional<FileIndex> fileIndexOf(const Model& stage, const Location& instr);

/// For OperatorChoice::indices.
std::string indicesText(const std::set<FileIndex>& indices);

}  // namespace passlens::passes::quantize
