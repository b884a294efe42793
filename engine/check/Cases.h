// The calls that `check` makes on a model, and their inputs.
#pragma once

#include "engine/check/ModelCheck.h"
#include "engine/inputs/Calls.h"
#include "engine/verdict/Sides.h"

namespace passlens::engine::check {

/// The module of a signature, or the first for an empty key. Throws InvalidInput.
ModuleId entryOf(const Model& model, const std::string& signature);

/// One set of the user's inputs, with the calls that follow from it. The state is never reset between those.
struct Case {
  std::string title;  ///< Empty, or "NAME: " for a case in a folder of its own.
  CallPlan plan;
  /// For each call, where its tensors are or would be recorded. The paths are empty without a golden folder.
  std::vector<std::filesystem::path> folders;
  std::vector<std::filesystem::path> strays;  ///< Recorded outputs of signatures that the model does not have.
  compare::Side side;                         ///< After the pipeline, for the shapes of these inputs.
};

/// One for the model's golden folder and each folder in it that holds tensors; if none does, one of the rules' inputs.
/// The model must outlive them.
std::vector<Case> casesOf(const Model& model, const std::string& name, const Rules& rules, const InputFiles& files);

/// The model after a pipeline, for the shapes of the case's inputs.
Model stageFor(const Model& model, const std::string& pipeline, const Case& one);

}  // namespace passlens::engine::check
