// What each input and output of a model stands for, as far as the file tells without a run.
#pragma once

#include "core/formats/DecodedMetadata.h"
#include "engine/answers/Meaning.h"

namespace passlens::engine {

struct OutputRole {
  std::string name;    ///< "boxes", "scores", "class scores" and so on. Empty if nothing tells.
  std::string detail;  ///< "top, left, bottom, right". It may be empty.
  Basis basis = Basis::Shapes;

  /// "boxes (top, left, bottom, right), from the post-processing operator". Empty if it has no name.
  std::string text() const;
};

/// One for each output of the module. The model must be sound.
std::vector<OutputRole> outputRolesOf(const Model& model, ModuleId module);

/// What the metadata says of an input or output, a fact a line.
std::vector<std::string> notesText(const ArgNotes& notes);

}  // namespace passlens::engine
