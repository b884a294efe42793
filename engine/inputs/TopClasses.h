// The best classes of a run's output, with their names, for the Run panel and for batch mode alike.
#pragma once

#include <filesystem>

#include "core/formats/Labels.h"
#include "core/ir/Model.h"

namespace passlens::engine {

struct LabelFile {
  std::string name;  ///< For messages.
  std::vector<std::string> lines;
};

/// Throws InvalidInput, naming the file, if it is no text.
LabelFile readLabelFile(const std::filesystem::path& file);

struct LabelChoice {
  std::optional<LabelFile> given;  ///< By the user, in place of the model's own.
  std::vector<LabelFile> nearby;   ///< Guesses, for a model that has none of its own.
};

/// The names of so many classes: from the given file, else the one packed for that output, else a nearby one that fits.
/// With no number of classes, a given or packed file is taken at its word. Throws InvalidInput if the packed one is
/// damaged.
ClassNames classNamesFor(const Model& model, ModuleId module, std::size_t outputIndex,
                         std::optional<std::size_t> classes, const LabelChoice& labels);

struct RankedClass {
  std::int64_t index = 0;
  double score = 0;   ///< Dequantised.
  std::string label;  ///< Empty if the labels do not fit.
};

struct Ranking {
  std::vector<RankedClass> classes;  ///< None unless the output is a row of class scores.
  bool named = false;
  std::string misfit;  ///< Why the labels that were given or packed do not name them.
};

/// Ranks the value that a run gave to one output of a module. Throws InvalidInput if the packed labels are damaged.
Ranking topClasses(const Model& model, ModuleId module, std::size_t outputIndex, const Tensor& value,
                   const LabelChoice& labels);

/// What to tell the user about labels that named nothing, given the rankings of all outputs.
std::vector<std::string> labelNotices(std::span<const Ranking> rankings, const LabelChoice& labels);

}  // namespace passlens::engine
